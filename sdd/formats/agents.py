"""The agent and the model that a plan names for a task."""

import re
from collections.abc import Iterable

from sdd.formats.markdown import Document, plain
from sdd.plan import Plan, PlanTask, adapter_of
from sdd.text import fold, unaccented

AGENT, MODEL = r"(sub ?)?agente?( name| executor)?|executor", r"modelo?"
NOTHING = r"(nenhuma?|none|n a|nao se aplica|inherit|default|auto|padrao)\b|$"


def model_in(said: str) -> str:
    name = re.search(
        r"[a-z][\w.-]*\w", unaccented(plain(said)).lower().replace("claude ", "").rpartition("anthropic/")[2]
    )
    return name[0] if name and adapter_of(name[0]) else ""


def set_model(plan: Plan, task: PlanTask, said: str, where: str) -> None:
    if model := model_in(said):
        task.model = model
    elif not re.match(NOTHING, fold(said)):
        plan.notes.append(
            f"{where}: {plain(said)[:60]} is no model of Claude's or Codex's, so {task.id} uses the usual one."
        )


def read_fields(task: PlanTask, document: Document, lines: range) -> None:
    """In free text a `Model:` may be the application's own, and an `Agent:` a person, so neither raises a doubt."""
    if agent := document.field(AGENT, lines):
        task.mentions += re.findall(r"[^\W_][\w-]*", agent.text)[:1]
    if model := document.field(MODEL, lines):
        task.model = model_in(model.text) or task.model


def read_tags(task: PlanTask, tags: Iterable[str]) -> None:
    """`[@reviewer]`, `[agent:reviewer]`, `[opus]` or `[model:opus]`."""
    for tag in map(str.lower, tags):
        task.mentions += re.findall(r"^(?:@|agente?:@?)([\w-]+)$", tag)
        task.model = model_in(re.sub(rf"^{MODEL}:", "", tag)) or task.model
