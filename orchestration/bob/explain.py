"""Educational mode, and the account of a finished story."""

from collections.abc import Sequence

from orchestration.models import Session
from sdd import team
from sdd.drafts import StorySpec
from sdd.models import EDITING, Phase, Status, Story, Task

PURPOSES: dict[str, str] = {
    Phase.PLAN: "Planning comes first, so that you can approve the work before it is paid for",
    Phase.VALIDATION: "The product owner checks the story against what has been built so far",
    Phase.REDRAFT: "The scrum master rewrites a story that was sent back",
    Phase.REPRODUCE: "A bug is first shown by a failing test, which then proves the fix",
    Phase.QA: "A tester who did not write the change tries each criterion",
    Phase.REVIEW: "A second agent reads the change for design",
    Phase.QUALITY_GATE: "The quality gate judges the whole story, and is never its executor",
}
NEXT: dict[str, str] = {
    **dict.fromkeys([*EDITING, Phase.ATTACH], "Dera's own checks"),
    Phase.PLAN: "The rest of the plan, then your approval",
    Phase.VALIDATION: "Development → @{story.executor}",
    Phase.REDRAFT: "Validation → @po",
    Phase.REPRODUCE: "Dera runs the test, and has to see it fail",
    Phase.QA: "Tech review",
    Phase.REVIEW: "Landing on the branch",
    Phase.QUALITY_GATE: "Delivery",
}


def why(story: Story | StorySpec) -> str:
    spec = story.spec if isinstance(story, Story) else story
    imported = isinstance(story, Story) and story.epic.source
    by_type = not imported and spec.executor == team.ASSIGNMENT[spec.type][0]
    cause = f"Story type '{spec.type}'" if by_type else "The story's file"
    return f"{cause} → @{spec.executor} builds {spec.id}, and @{spec.quality_gate} judges it"


def reason(phase: str, agent: str, story: Story, task: Task | None) -> str:
    if phase in PURPOSES:
        return f"{PURPOSES[phase]} → @{agent}"
    if story.key:
        return why(story)
    return f"The task names @{agent}" if task and task.agent else f"Phase {phase} → @{agent}"


def following(phase: str, story: Story) -> str:
    if phase == Phase.REVIEW and story.key:
        return f"Self-healing, then the quality gate → @{story.quality_gate}"
    return NEXT.get(phase, "Delivery").format(story=story)


def tradeoffs(session: Session) -> list[str]:
    return list(session.request.tradeoffs) if session.is_bobs else []


def plan(session: Session, stories: Sequence[StorySpec]) -> list[str]:
    if not session.is_educational:
        return []
    return [*(f"Why: {why(story)}" for story in stories), *(f"Trade-off: {text}" for text in tradeoffs(session))]


def account(story: Story) -> list[str]:
    """What REVIEW shows."""
    verdict = story.verdicts.filter(gate=Phase.QUALITY_GATE).last()
    return [
        *(f"{'Proven' if text in story.proven else 'Not proven'}: {text}" for text in story.completion),
        *(
            f"{task}: {task.commit[:10]}, +{task.added} −{task.removed}, checks {task.checks}"
            if task.status == Status.DONE
            else f"{task}: {task.status}"
            for task in story.tasks.all()
        ),
        *([f"@{story.quality_gate}: {verdict.word}. {verdict.judgement.summary}"] if verdict else []),
        f"Files changed: {', '.join(story.changed)}",
        f"Diff: git diff {story.base[:12]} {story.head[:12]}",
    ]
