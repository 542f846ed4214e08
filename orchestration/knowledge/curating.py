"""Running Vannevar's work, and putting its results where people find them."""

from pathlib import Path

from django.utils.translation import gettext as _

from kb import curation, skills
from kb.models import Curation, Message, Skill
from orchestration.git.checkout import Checkout
from orchestration.intake import admitting
from orchestration.knowledge import service
from orchestration.knowledge.vannevar import Vannevar
from orchestration.models import clone_of
from sdd.errors import BadInput
from sdd.models import Project

SKILLS_BRANCH = "dera/skills"


def curate(project: Project) -> Curation:
    service.refresh(project)
    done = curation.run(project, Vannevar(project))
    report_file(project).parent.mkdir(parents=True, exist_ok=True)
    report_file(project).write_text(done.report, encoding="utf-8")
    if done.changes:
        _notify(
            project, f"Curation {done.pk}: {done}. It can be undone under Health, or with `dera kb undo {done.pk}`."
        )
    return done


def report_file(project: Project) -> Path:
    """Under the runtime root, since Dera writes nothing in the user's folder."""
    return clone_of(project).folder / "Reports/kb-health.md"


def propose_skills(project: Project) -> list[Skill]:
    service.refresh(project)
    if proposed := skills.propose(project, Vannevar(project)):
        _notify(project, f"These skills wait for approval: {', '.join(map(str, proposed))}.")
    return proposed


def decide_skill(skill: Skill, by: str, *, approve: bool) -> str:
    """An approved skill may still be withdrawn. Gives the branch that has the files, if that has changed."""
    status = Skill.Status.APPROVED if approve else Skill.Status.REJECTED
    if skill.status == status:
        raise BadInput(_("This has been decided already."), "")
    branch = _deliver(skill, keep=approve) if Skill.Status.APPROVED in {status, skill.status} else ""
    skill.status, skill.decided_by = status, by
    skill.save()
    return branch


def _deliver(skill: Skill, *, keep: bool) -> str:
    checkout, (path, text) = Checkout(Path(skill.project.path)), skills.as_file(skill)
    with admitting(checkout.path) as (_project, clone):
        head, tip = checkout.head(), checkout.git.resolve(f"refs/heads/{SKILLS_BRANCH}")
        clone.fetch(checkout.path, parent := tip if tip and not checkout.git.is_ancestor(tip, head) else head)
        tree = clone.with_files(clone.tree(parent), {path: text} if keep else {}, [] if keep else [path])
        if displaced := [change.path for change in clone.changes(parent, tree) if change.path != path]:
            raise BadInput(
                f"{displaced[0]} is a file or link, where skills need a folder.", "Make it one.", checkout.path
            )
        commit = clone.commit(tree, parent, f"{'Add' if keep else 'Remove'} the skill {skill}", checkout.author())
        branch = SKILLS_BRANCH if tip else checkout.free_branch(SKILLS_BRANCH)
        while not checkout.deliver(clone, branch, commit):
            branch = checkout.free_branch(SKILLS_BRANCH)
    return branch


def _notify(project: Project, text: str) -> None:
    Message.objects.create(project=project, author=service.VANNEVAR, text=text, unread=True)
