"""Bob's agents, and who builds and who judges each type of story."""

from typing import NamedTuple


class Member(NamedTuple):
    alias: str
    name: str
    about: str  # its built-in definition


TEAM = {
    "pm": Member("pm", "Morgan", "You are the product manager. You cut scope to what was asked, and make it testable."),
    "po": Member("po", "Pax", "You are the product owner. You let work start only when it is clear and consistent."),
    "sm": Member("sm", "River", "You are the scrum master. You write stories that a stranger could build unaided."),
    "dev": Member("dev", "Dex", "You are a developer. You write plain code, and tests that would fail without it."),
    "qa": Member("qa", "Quinn", "You are the tester. You believe what you have run, and nothing else."),
    "kisuke": Member("architect", "Aria", "You are the architect. You choose the simplest design that will hold."),
    "bulma": Member(
        "data-engineer", "Dara", "You are the data engineer. You keep data whole, and migrations reversible."
    ),
    "yoko": Member("ux", "Yoko", "You are the interface designer. You care for every state and for accessibility."),
    "zero-two": Member("devops", "Gage", "You are the operations engineer. You make builds and releases repeatable."),
    "senku": Member("analyst", "Senku", "You are the analyst. You give sources, and say what you could not verify."),
}
# By story type: the executor, the quality gate, and what that gate must examine.
ASSIGNMENT = {
    "code": ("dev", "kisuke", ["code_review", "arch_review"]),
    "database": ("bulma", "dev", ["schema_review", "migration_review"]),
    "infrastructure": ("zero-two", "kisuke", ["infra_review", "security_review"]),
    "ui": ("yoko", "dev", ["code_review", "accessibility_review"]),
    "research": ("senku", "pm", ["source_review"]),
    "architecture": ("kisuke", "pm", ["arch_review", "impact_review"]),
}
RESEARCHER = "senku"


def handle(name: str) -> str:
    """`@Architect` is `kisuke`. A name that is not the team's stays as it is."""
    name = name.strip().removeprefix("@")
    return next((key for key, member in TEAM.items() if name.lower() in {key, member.alias}), name)


def names(name: str) -> list[str]:
    """Under which an agent's settings and definition are looked for."""
    member = TEAM.get(handle(name))
    return list(dict.fromkeys([name, handle(name), member.alias])) if member else [name]
