"""The agent and the model that a plan names for a task."""

import re

from sdd.formats.checklist.steps import Step
from sdd.formats.markdown import Document, plain
from sdd.plan import Plan, PlanTask, adapter_of
from sdd.text import fold, unaccented

AGENT, MODEL = r"(sub ?)?agente?( name| executor)?|executor", r"modelo?"
NOTHING = r"(nenhuma?|none|n a|nao ?se ?aplica|inherit|default|auto|padrao)\b|$"
NAME = r"[^\W_]+(?:[-_.][^\W_]+)*"
NAME_TAG = re.compile(rf"\[(?:@|agente?: ?@?)({NAME})\](?!\()")  # and not a link


def says_nothing(said: str) -> bool:
    """As `None` and `auto (the usual one)` do, and the name `auto-fixer` does not."""
    return bool(re.match(NOTHING, fold(re.sub(r"(?<=\w)[-_](?=\w)", "", said))))


def name_in(said: str) -> str:
    """The agent that a field's value begins with, if any."""
    name = re.search(NAME, plain(said))
    return name[0] if name and not says_nothing(said) else ""


def model_in(said: str) -> str:
    name = re.search(
        r"[a-z][\w.-]*\w", unaccented(plain(said)).lower().replace("claude ", "").rpartition("anthropic/")[2]
    )
    return name[0] if name and adapter_of(name[0]) else ""


def set_model(plan: Plan, task: PlanTask, said: str, where: str) -> None:
    if model := model_in(said):
        task.model = model
    elif not says_nothing(said):
        plan.notes.append(
            f"{where}: {plain(said)[:60]} is no model of Claude's or Codex's, so {task.id} uses the usual one."
        )


def of_step(document: Document, step: Step) -> tuple[list[str], str]:
    """From tags such as `[@ux]`, `[agent: ux]`, `[opus]` and `[model: opus]`, and from the fields below the step.

    In free text a `Model:` may be the application's own, so one that is unknown raises no doubt.
    """
    tags = [tag.lower() for tag in step.tags]
    names = NAME_TAG.findall(" ".join([*(f"[{tag}]" for tag in tags), step.title.lower()]))
    if (agent := document.field(AGENT, step.lines)) and (name := name_in(agent.text)):
        names.append(name)
    models = [re.sub(rf"^{MODEL}:", "", tag) for tag in tags]
    if model := document.field(MODEL, step.lines):
        models.append(model.text)
    return names, next(filter(None, map(model_in, reversed(models))), "")
