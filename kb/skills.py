"""Playbooks that Vannevar distils from strong entries. None reaches an agent until a person approves it."""

from collections.abc import Collection

import yaml
from django.utils.text import slugify
from pydantic import Field

from kb import secrets
from kb.models import Entry, Skill
from kb.oracle import Oracle, Unavailable
from sdd import team
from sdd.drafts import Line, Shape, Text
from sdd.models import Project

REUSABLE = ["doc", "research", "ui-pattern", "stack", "integration", "fix", "decision", "architecture", "business-rule"]
STRONG, FEWEST, SHOWN, MOST, LONGEST = 60, 4, 40, 3, 6000
ROLES = [*team.TEAM, "review"]


class Draft(Shape):
    name: Line = Field(description="A few words, joined by dashes.")
    role: Line = Field(description=f"Who needs it: {', '.join(ROLES)}.")
    trigger: Line = Field(description="When to use it.")
    summary: Line
    instructions: Text = Field(description="The steps, in Markdown.")


class Drafts(Shape):
    skills: list[Draft] = []


def propose(project: Project, ask: Oracle) -> list[Skill]:
    strong = Entry.objects.filter(Entry.SERVED, project=project, type__in=REUSABLE, confidence__gte=STRONG)
    shown = list(strong.order_by("-confidence", "-updated_at").values("type", "summary")[:SHOWN])
    if len(shown) < FEWEST:
        raise Unavailable(f"Skills take {FEWEST} reusable entries with a confidence of {STRONG} or more.")
    existing, made = list(Skill.objects.filter(project=project).values_list("name", flat=True)), list[Skill]()
    for draft in ask("skills", Drafts, entries=shown, existing=existing).skills:
        name, role = slugify(draft.name).replace("_", "-")[:64].strip("-"), team.handle(draft.role.lower())
        fields = draft.model_dump(exclude={"name", "role"})
        sound = (
            name
            and 0 < len(draft.instructions) <= LONGEST
            and not secrets.find("\n".join([draft.name, *fields.values()]))
        )
        if sound and len(made) < MOST:
            defaults = fields | {"role": role if role in ROLES else "dev"}
            skill, new = Skill.objects.get_or_create(project=project, name=name, defaults=defaults)
            if new:
                made.append(skill)
    return made


def approved(project: Project, roles: Collection[str] = ROLES) -> list[Skill]:
    return list(Skill.objects.filter(project=project, status=Skill.Status.APPROVED, role__in=roles).order_by("pk"))


def as_file(skill: Skill) -> tuple[str, str]:
    """Its path and text, as Claude Code finds skills."""
    fields = {"name": skill.name, "description": f"{skill.summary} {skill.trigger}".strip()}
    front = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)
    return f".claude/skills/{skill.name}/SKILL.md", f"---\n{front}---\n\n{skill.instructions}\n"
