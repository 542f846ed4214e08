"""A reviewer's reply, parsed once into a typed value. What cannot be read is never a pass."""

import json
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ValidationError

from sdd.errors import field_faults
from sdd.text import fold, printable

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES = list(get_args(Severity))  # the worst first
SERIOUS = {"critical", "high"}
SYNONYMS = {
    "aprovado": "approved",
    "aprovado_com_observacoes": "approved_with_notes",
    "rejeitado": "rejected",
    "reprovado": "rejected",
    "parcial": "partial",
    "falhou": "failed",
    **dict.fromkeys(["passou", "atendido", "ok", "passed"], "met"),
    **dict.fromkeys(["critico", "criticos", "critica"], "critical"),
    **dict.fromkeys(["alto", "altos", "alta", "major"], "high"),
    **dict.fromkeys(["medio", "medios", "media"], "medium"),
    **dict.fromkeys(["baixo", "baixos", "baixa", "info", "nit", "minor"], "low"),
}
STATUSES = {"approved", "approved_with_notes", "partial", "rejected"}
LISTS = ["criteria", "findings", "failed_tests"]


class Unreadable(Exception):
    """The reply is no verdict. The message tells the reviewer what was wrong with it."""


def _word(value: Any) -> Any:
    word = fold(value).replace(" ", "_") if isinstance(value, str) else ""
    return SYNONYMS.get(word, word) or value


def _line(value: Any) -> int | None:
    found = re.match(r"\d{1,9}", str(value))
    return int(found[0]) if found else None


def _score(value: Any) -> Any:
    return value if type(value) in {int, float} and 0 <= value <= 10 else None


Word = BeforeValidator(_word)
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else printable(str(value)))]


class Criterion(BaseModel):
    id: Text
    status: Annotated[Literal["met", "partial", "failed"], Word]
    evidence: Text = ""


class Finding(BaseModel):
    severity: Annotated[Severity, Word]
    title: Text = ""
    description: Text = ""
    file: Text | None = None
    line: Annotated[int | None, BeforeValidator(_line)] = None
    fix: Text = ""

    def __str__(self) -> str:
        text = f"[{self.severity}] {self.title}"
        if self.file:
            text += f" ({self.file}:{self.line})" if self.line else f" ({self.file})"
        return f"{text}: {self.description}" if self.description else text


class Judgement(BaseModel):
    verdict: Annotated[Literal["approved", "approved_with_notes", "rejected"], Word]
    summary: Text = ""
    criteria: list[Criterion] = []
    findings: list[Finding] = []
    failed_tests: list[Text] = []
    score: Annotated[float | None, BeforeValidator(_score)] = None


def _strict(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


# What models are asked for. Strict structured output wants every key required and no others allowed.
STRING = {"type": "string"}
SCHEMA = _strict(
    criteria={
        "type": "array",
        "items": _strict(id=STRING, evidence=STRING, status=STRING | {"enum": ["met", "partial", "failed"]}),
    },
    findings={
        "type": "array",
        "items": _strict(
            severity=STRING | {"enum": SEVERITIES},
            title=STRING,
            description=STRING,
            file={"type": ["string", "null"]},
            line={"type": ["integer", "null"]},
            fix=STRING,
        ),
    },
    summary=STRING,
    verdict=STRING | {"enum": ["approved", "approved_with_notes", "rejected"]},
)


def parse(reply: str, must_cover: list[str]) -> Judgement:
    """Read Dera's shape, or either of the SDD agents' shapes. In Dera's, an approval must answer `must_cover`."""
    data = _the_object(reply)
    try:
        judgement = Judgement.model_validate(_in_one_shape(data))
    except ValidationError as error:
        raise Unreadable(field_faults(error)[0]) from None
    except (AttributeError, KeyError, TypeError):
        raise Unreadable("the JSON object does not have the shape of a verdict") from None
    missing = [name for name in must_cover if name not in {criterion.id for criterion in judgement.criteria}]
    objections = [judgement.verdict, *(c.status for c in judgement.criteria), *(f.severity for f in judgement.findings)]
    if missing and "verdict" in data and not {"rejected", "partial", "failed", "critical"} & set(objections):
        raise Unreadable(f"it approves without judging these criteria: {', '.join(missing)}")
    return judgement


def _in_one_shape(data: dict[str, Any]) -> dict[str, Any]:
    """Every shape's keys are read, so that a reply which mixes them hides no objection."""
    parts = [data, _from_sdd_review(data), _from_sdd_qa(data)]
    words = [_word(part["verdict"]) for part in parts if part.get("verdict") is not None]
    lists = {key: [item for part in parts for item in part.get(key) or []] for key in LISTS}
    firsts = {
        key: next((part[key] for part in parts if part.get(key) is not None), None) for key in ("summary", "score")
    }
    return {
        "verdict": "rejected" if {"rejected", "partial", "failed"} & set(words) else next(iter(words), None),
        **lists,
        **firsts,
    }


def _the_object(reply: str) -> dict[str, Any]:
    """The one verdict that starts a line of the reply. Prose, logs and a code fence may surround it."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    found, end = [], 0
    for opening in re.finditer(r'^[ \t]*(?=\{\s*("|\Z))', reply, re.MULTILINE):
        if opening.start() < end:
            continue
        try:
            data, end = decoder.raw_decode(reply, opening.end())
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"its JSON is broken or cut off ({error})") from None
        verdict = data.keys() & {"verdict", "resumo", "problems"} or str(_word(data.get("status"))) in STATUSES
        if verdict and data not in found:
            found.append(data)
    if len(found) != 1:
        raise Unreadable("it holds several different verdicts" if found else "it holds no verdict in JSON")
    return dict(found[0])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return dict(pairs)


def _from_sdd_qa(data: dict[str, Any]) -> dict[str, Any]:
    summary = data.get("resumo") or {}
    findings = [
        {
            "severity": severity,
            "title": problem.get("titulo"),
            "description": problem.get("descricao"),
            "file": problem.get("arquivo"),
            "line": problem.get("linha"),
            "fix": problem.get("correcao_sugerida"),
        }
        for severity, problems in (data.get("problemas") or {}).items()
        for problem in [{"titulo": entry} if isinstance(entry, str) else entry for entry in problems or []]
    ]
    findings += [{"severity": "low", "title": _sentence(note)} for note in data.get("observacoes") or []]
    judged = [(entry, entry["status"]) for entry in data.get("criterios_aceitacao") or []]
    judged += [(e if isinstance(e, dict) else {"criterio": e}, "failed") for e in data.get("criterios_falhos") or []]
    criteria = [
        {
            "id": entry.get("id") or entry.get("criterio") or entry.get("descricao") or number,
            "status": "met" if _word(status) == "approved" else status,
            "evidence": _sentence({key: value for key, value in entry.items() if key not in {"id", "status"}}),
        }
        for number, (entry, status) in enumerate(judged, 1)
    ]
    failures = (data.get("testes_executados") or {}).get("detalhes_falhas") or []
    return {
        "verdict": summary.get("veredito"),
        "summary": summary.get("descricao") or summary.get("resumo"),
        "score": summary.get("nota_qualidade", summary.get("nota")),
        "criteria": criteria,
        "findings": findings,
        "failed_tests": [_sentence(failure) for failure in failures],
    }


def _from_sdd_review(data: dict[str, Any]) -> dict[str, Any]:
    findings = [
        {
            **problem,
            "description": " ".join(
                f"{label}{problem[key]}"
                for key, label in [("description", ""), ("expected", "Expected: "), ("impact", "Impact: ")]
                if problem.get(key)
            ),
            "fix": problem.get("suggested_fix"),
        }
        for problem in data.get("problems") or []
    ]
    return {"verdict": data.get("status"), "findings": findings}


def _sentence(value: Any) -> str:
    return " - ".join(str(part) for part in value.values() if part) if isinstance(value, dict) else str(value)
