"""Coding agents behind one small protocol."""

from orchestration.agents.claude import Claude
from orchestration.agents.codex import Codex
from orchestration.agents.command import Command
from orchestration.agents.protocol import Adapter

ADAPTERS: dict[str, type[Adapter]] = {"claude": Claude, "codex": Codex, "command": Command}
