"""What a run takes from the user's checkout and shell: settings, agents and prompts."""

import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from orchestration import accounts, layers, prompts
from orchestration.accounts import Account
from orchestration.agents import ADAPTERS, definitions
from orchestration.config import FILE, HANDLES, Agent, Config
from sdd import team
from sdd.errors import BadInput
from sdd.plan import PlanTask

if TYPE_CHECKING:
    from orchestration.models import Agent as StoredAgent

CLIS = {name: adapter for name, adapter in ADAPTERS.items() if adapter.program}


@dataclass
class Setup:
    config: Config
    definitions: dict[str, definitions.Definition]
    prompts: dict[str, str]
    search_path: str
    notes: list[str]
    app: str
    accounts: dict[str, Account] = field(default_factory=dict)  # of the CLIs that are settled

    def knows(self, agent: str) -> bool:
        return agent in self._names

    def spelling(self, agent: str) -> str:
        """A known agent's own name, whatever the letter case; or nothing."""
        return next((name for name in [agent, *self._names] if self.knows(name) and name.lower() == agent.lower()), "")

    @property
    def _names(self) -> list[str]:
        return [*self.definitions, *self.config.agents, *HANDLES["develop"]]

    def require(self, agent: str, file: Path | None = None, line: int | None = None) -> None:
        if not self.knows(agent) and agent not in CLIS:
            known = f" These are defined: {', '.join(sorted(self.definitions))}." if self.definitions else ""
            raise BadInput(
                f"There is no agent named {agent}.", f"Define it in .claude/agents/{agent}.md.{known}", file, line
            )

    def cast(self, story: PlanTask, default: str) -> tuple[str, str]:
        """The executor that an imported story names, if any, and its quality gate, who is never the executor."""

        def known(names: list[str]) -> list[str]:
            found = [name for name in names if self.knows(name) or team.handle(name) in team.TEAM]
            if names and not found:
                self.notes.append(f"{story.source}: there is no agent named {names[0]}, so the usual one stands in.")
            return found

        executor, gates = next(iter(known(story.mentions)), ""), known(story.gate)
        usual = [*filter(self.knows, HANDLES["review"]), *HANDLES["review"]]
        gate = next(name for name in [*gates, *usual] if team.handle(name) != team.handle(executor or default or "dev"))
        if gates and gate not in gates:
            self.notes.append(f"{story.source}: @{gates[0]} would judge their own work, so @{gate} is the gate.")
        return executor, gate

    def choose_programs(self, checkout: Path, executors: Collection[str]) -> None:
        """Settle the default adapter, and make sure that every agent's program can be started."""
        agents = self.config.agents
        named = [name for name in executors if name in CLIS]
        for name in named:
            agents.setdefault(name, Agent.model_validate({"adapter": name}))
        roles = [*map(executor_names, executors), *(HANDLES[r] for r in HANDLES if r != "develop")]
        unused = set(agents) - {
            *("default", "vannevar", "knowledge"),
            *self.definitions,
            *HANDLES["develop"],
            *(n for names in [*roles, *map(team.names, team.TEAM)] for n in names),
        }
        self.notes += [
            f"{FILE}: no task or role uses agents.{name}. docs/agents.md lists the names." for name in sorted(unused)
        ]
        for names in roles:
            self.settle(checkout, names, preferred=next(iter(named), ""))

    def settle(self, checkout: Path, names: Sequence[str], preferred: str = "") -> Agent:
        """The settings of one agent, whose program is there."""
        if self.config.agent(names).adapter is None:
            default = self.config.agents.get("default", Agent())
            self.config.agents["default"] = default.model_copy(update={"adapter": preferred or self._installed_cli()})
        agent = self.config.agent(names)
        for each in filter(None, [agent, agent.fallback]):
            program = each.command[0] if each.command else ADAPTERS[str(each.adapter)].program
            if not shutil.which(checkout / program if os.sep in program else program, path=self.search_path):
                remedy = f"Install it and put it on PATH, or choose another agent in {FILE}."
                raise BadInput(f"The agent program `{program}` was not found.", remedy)
            if (cli := str(each.adapter)) in CLIS and cli not in self.accounts:
                self.accounts[cli] = accounts.choose(CLIS[cli], self.search_path, self.config.pay_with)
        return agent

    def _installed_cli(self) -> str:
        installed = [name for name, adapter in CLIS.items() if shutil.which(adapter.program, path=self.search_path)]
        if not installed:
            remedy = (
                f"Install `claude` or `codex` and log in, or name a `command` agent in {FILE}. `dera demo` needs none."
            )
            raise BadInput("No agent CLI was found on PATH.", remedy)
        if len(installed) == 1:
            return installed[0]
        return next((name for name in installed if accounts.logged_in(CLIS[name], self.search_path)), installed[0])


def read(checkout: Path, search_path: str, stored: Sequence["StoredAgent"], app: str = "") -> Setup:
    resolved = layers.resolve(checkout, app)
    config, notes = resolved.config, resolved.notes
    config.agents = {agent.name: agent.settings for agent in stored} | config.agents
    defined = {agent.name: definitions.Definition(prompt=agent.instructions) for agent in stored if agent.instructions}
    return Setup(config, defined | definitions.find(checkout), prompts.overrides(checkout), search_path, notes, app)


def executor_names(name: str) -> list[str]:
    """Under which an executor's settings are looked for. The team's specialists do not take after `dev`."""
    return team.names(name) if team.handle(name) in team.TEAM.keys() - {"dev"} else [name, *HANDLES["develop"]]
