"""Adding a project and starting a request or a plan, for the doors that have no shell behind them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from orchestration import intake, preflight
from orchestration.bob import estimate, requests, tree
from orchestration.engine.release import NotAllowed
from orchestration.engine.states import Actor
from orchestration.git.checkout import Checkout
from orchestration.git.run import GitError
from orchestration.models import Agent, Session
from sdd.errors import BadInput
from sdd.formats import read_plan
from sdd.models import Project
from sdd.preview import RUNS_A_UNIT, USD_A_RUN, describe
from sdd.text import printable


def repository(path: str) -> str:
    """The root of the repository that holds this folder; or the folder itself, if it is empty."""
    try:
        folder = Path(path.strip().strip("\"'")).expanduser()
        if not folder.is_absolute():
            raise ValidationError(_("Give the folder's whole path."))
        state = tree.detect(folder)
        return str(state.root if state.empty else Checkout.containing(folder).path)
    except (BadInput, OSError, RuntimeError):
        raise ValidationError(
            _("This is neither a git repository nor an empty folder, on the machine where Dera runs.")
        ) from None


def preview(project: Project, plan: str, tag: str = "") -> dict[str, Any]:
    """As `dera plan` has it, with the price of this project's earlier tasks if they had one."""
    try:
        read = read_plan(_inside(Path(project.path), plan), tag)
    except (BadInput, OSError) as error:
        raise ValidationError({"plan": str(error)}) from None
    prices = estimate.prices(project.pk)
    facts = describe(read, prices[1] / RUNS_A_UNIT if prices else USD_A_RUN)
    facts["cost"]["assumed"] = not prices
    return facts | {"notes": [note.replace(f"{project.path}/", "") for note in read.notes]}


def _inside(repo: Path, plan: str) -> Path:
    if not (repo / plan).resolve().is_relative_to(repo):
        raise ValidationError({"plan": _("The plan must be inside the project's repository.")})
    return repo / plan


def plans_in(project: Project) -> list[str]:
    patterns = [":(glob)**/task_plan.md", ":(glob)**/tasks/tasks.json", "tasks.json", ":(glob)**/tasks.md"]
    patterns += [":(glob)**/sprint-status.yaml", ":(glob)**/*.story.md"]
    with suppress(GitError, OSError):
        found = Checkout(Path(project.path)).git.names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
        return sorted(map(printable, found))[:200]
    return []


def ask(
    project: Project, request: str, by: Actor, *, yes: bool = False, push: bool = False, fresh: bool = False
) -> Session:
    """A request that is unfinished already gives its run, and changes nothing in it."""
    if (yes or push) and not by.may_answer:
        raise NotAllowed(_("This would answer a checkpoint, which you may not do."))
    if push and by.is_token:
        raise NotAllowed(_("Only a person can answer a destructive action (C005)."))
    try:
        return requests.begin(requests.Wish(Path(project.path), request, yes=yes, push=push), by, fresh=fresh)
    except (BadInput, GitError, OSError) as error:
        about_it = isinstance(error, BadInput) and error.problem.startswith("The request")
        raise ValidationError({"request" if about_it else "project": str(error)}) from None


def start(
    project: Project,
    plan: str,
    by: Actor,
    *,
    tag: str = "",
    agent: str = "",
    push: bool = False,
    fresh: bool = False,
    look_ahead: int | None = None,
) -> Session:
    """Raises a ValidationError that names the field at fault."""
    repo = Path(project.path)
    try:
        order = preflight.check(_inside(repo, plan), repo, tag=tag, agent=agent, push=push, stored=Agent.for_checkout)
        order.look_ahead = look_ahead
        return intake.take(order, by, fresh=fresh, unpause=False)
    except BadInput as error:
        raise ValidationError({_field_at_fault(error, repo, agent, tag): str(error)}) from None
    except (GitError, OSError) as error:
        raise ValidationError({"plan": str(error)}) from None


def _field_at_fault(error: BadInput, repo: Path, agent: str, tag: str) -> str:
    said = error.problem.lower()
    if agent and "no agent named" in said:
        return "agent"
    if tag and " tag" in said:
        return "tag"
    return "project" if error.file in {repo, None} else "plan"
