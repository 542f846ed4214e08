"""What `dera --help` lists: the commands by subject, in the order in which a newcomer needs them."""

from typing import Any

from typer.core import TyperGroup

SUBJECTS = {
    "Start work": ["demo", "bob", "run", "plan", "agent"],
    "Follow and steer a run": ["status", "answer", "logs", "report", "documents", "task", "attach", "abort"],
    "Set up": ["doctor", "init", "config", "detect"],
    "Knowledge": ["kb", "mcp"],
    "The server": ["start", "link", "token", "notify", "worker", "backup", "restore", "update", "manage"],
}


class Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:  # Typer keeps these two types private.
        width = max(map(len, self.commands))
        unlisted = sorted(set(self.commands).difference(*SUBJECTS.values()))
        subjects = SUBJECTS | {"Other": unlisted} if unlisted else SUBJECTS
        for subject, names in subjects.items():
            with formatter.section(subject):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])
