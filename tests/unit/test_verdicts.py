import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdd import gates
from sdd.verdicts import Unreadable, parse

MET = [{"id": "1", "status": "met", "evidence": "Seen."}]
APPROVAL = json.dumps({"verdict": "approved", "criteria": MET, "findings": []}, indent=2)


def passes(gate, reply):
    return gates.passes(gate, parse(json.dumps(reply), ["1"] if gate == "qa" else []))


@pytest.mark.parametrize(
    ("word", "problems", "expected"),
    [
        ("APROVADO", {}, True),
        ("APROVADO_COM_OBSERVACOES", {"criticos": [], "altos": [{"titulo": "x"}]}, True),
        ("Aprovado com observações", {"medios": [{"titulo": "x", "linha": "3-9"}]}, True),
        ("APROVADO_COM_OBSERVACOES", {"criticos": [{"titulo": "x"}]}, False),
        ("APROVADO", {"criticos": [{"titulo": "x"}]}, False),
        ("REJEITADO", {}, False),
        ("REJEITADO", {"criticos": [{"titulo": "x"}]}, False),
    ],
)
def test_the_qa_table(word, problems, expected):
    assert passes("qa", {"resumo": {"veredito": word}, "problemas": problems}) is expected


@pytest.mark.parametrize(
    ("status", "severity", "expected"),
    [
        ("approved", None, True),
        ("approved", "low", True),
        ("APROVADO_COM_OBSERVACOES", "MEDIO", True),
        ("approved", "high", False),
        ("APROVADO", "CRITICO", False),
        ("partial", "high", False),
        ("PARCIAL", None, False),
        ("rejected", "critical", False),
    ],
)
def test_the_review_table(status, severity, expected):
    assert passes("review", {"status": status, "problems": [{"severity": severity}] if severity else []}) is expected


@pytest.mark.parametrize("gate", ["qa", "review"])
@pytest.mark.parametrize(
    "reply",
    [
        {"verdict": "approved", "criteria": MET, "findings": [{"severity": "critical"}]},
        {"verdict": "approved", "criteria": [{"id": 1, "status": "partial"}]},
        {"verdict": "approved_with_notes", "criteria": [*MET, {"id": "1", "status": "failed"}]},
        {"resumo": {"veredito": "APROVADO"}, "criterios_aceitacao": [{"criterio": "x", "status": "FALHOU"}]},
        {"resumo": {"veredito": "APROVADO"}, "criterios_falhos": ["CA-01"]},
        {"verdict": "approved", "findings": [{"severity": "critical"}]},
        {"status": "approved", "findings": [{"severity": "critical"}]},
        {"verdict": "approved", "criteria": MET, "problems": [{"severity": "critical"}]},
        {"verdict": "approved", "criteria": MET, "status": "rejected"},
    ],
)
def test_an_approval_beside_an_objection_is_none(gate, reply):
    assert not passes(gate, reply)


@pytest.mark.parametrize(
    "reply", [APPROVAL, f"Ran it.\n```json\n{APPROVAL}\n```\nBye {{}}", f'{{"status": 200}}\n{APPROVAL}\r\n']
)
def test_a_verdict_is_found_among_logs_and_prose(reply):
    assert parse(reply, ["1"]).verdict == "approved"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "APPROVED",
        'I would never say {"verdict": "approved"} to this.',
        '{"verdict": "rejected", "inner":\n{"status": "approved"}\n',
        '{"verdict": "rejected", "verdict": "approved", "criteria": [{"id": "1", "status": "met"}]}',
        f'{{"verdict": "rejected"}}\n{APPROVAL}',
        '{"verdict": "approved", "criteria": []}',
        '{"verdict": "not approved"}',
        '{"verdict": true}',
        '{"status": "ok"}',
        '{"status": "PULADO_QA_REJEITOU"}',
        '{"resumo": "APROVADO"}',
        '{"status": "approved", "problems": [{"severity": "blocker"}]}',
        '{"a":' * 100_000,
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_no_verdict(reply):
    with pytest.raises(Unreadable):
        parse(reply, ["1"])


@given(st.integers(0, len(APPROVAL) - 1))
def test_a_verdict_cut_off_anywhere_is_unreadable(length):
    with pytest.raises(Unreadable):
        parse(APPROVAL[:length], [])


def test_text_that_no_database_stores_is_cleaned():
    assert parse('{"verdict": "rejected", "summary": "a\\u0000b\\ud800"}', []).summary == "ab?"


@pytest.mark.parametrize("path", ["README.md", "docs/guide/a.rst", "docs/shot.png", "CHANGELOG", "notes/Idea.MD"])
def test_prose(path):
    assert not gates.is_code(path)


@pytest.mark.parametrize(
    "path",
    """a.py docs/conf.py docs/requirements.txt CMakeLists.txt data.txt CLAUDE.md src/AGENTS.md .claude/rules/a.md
    .github/workflows/ci.yml templates/mail.md tests/expected.md Makefile docs/page.mdx""".split(),  # noqa: SIM905
)
def test_code(path):
    assert gates.is_code(path)
