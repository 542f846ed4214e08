"""Adding a project and starting a plan, for the doors that have no shell behind them."""

from contextlib import suppress
from pathlib import Path

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from orchestration import intake, preflight
from orchestration.engine.states import Actor
from orchestration.git.checkout import Checkout
from orchestration.git.run import GitError
from orchestration.models import Agent, Session
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import printable


def repository(path: str) -> str:
    """The root of the repository that holds this folder."""
    try:
        folder = Path(path.strip().strip("\"'")).expanduser()
        if not folder.is_absolute():
            raise ValidationError(_("Give the folder's whole path."))
        return str(Checkout.containing(folder).path)
    except (BadInput, OSError, RuntimeError):
        raise ValidationError(_("There is no git repository in this folder, on the machine where Dera runs.")) from None


def plans_in(project: Project) -> list[str]:
    patterns = [":(glob)**/task_plan.md", ":(glob)**/tasks/tasks.json", "tasks.json"]
    with suppress(GitError, OSError):
        found = Checkout(Path(project.path)).git.names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)
        return sorted(map(printable, found))[:200]
    return []


def start(
    project: Project, plan: str, by: Actor, *, tag: str = "", agent: str = "", push: bool = False, fresh: bool = False
) -> Session:
    """Raises a ValidationError that names the field at fault."""
    repo = Path(project.path)
    try:
        if not (repo / plan).resolve().is_relative_to(repo):
            raise ValidationError({"plan": _("The plan must be inside the project's repository.")})
        order = preflight.check(repo / plan, repo, tag=tag, agent=agent, push=push, stored=Agent.for_checkout)
        return intake.take(order, by, fresh=fresh, unpause=False)
    except BadInput as error:
        said = error.problem.lower()
        field = "agent" if agent and "no agent named" in said else "tag" if tag and " tag" in said else "plan"
        raise ValidationError(
            {"project" if error.file in {repo, None} and field == "plan" else field: str(error)}
        ) from None
    except (GitError, OSError) as error:
        raise ValidationError({"plan": str(error)}) from None
