"""`dera status --watch`: what Bob is doing, across all runs."""

import json
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from dera.launcher.stack import running_url
from dera.terminal import inert, put
from orchestration.activity import duration
from orchestration.bob.status import snapshot


def watch(*, detailed: bool, as_json: bool, once: bool) -> None:
    console = Console()
    with suppress(KeyboardInterrupt), Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        while True:
            if as_json:
                put(json.dumps(snapshot()))
            elif console.is_terminal:
                live.update(render(snapshot(), detailed=detailed), refresh=True)
            else:
                console.print(render(snapshot(), detailed=detailed))
            if once:
                return
            time.sleep(1)


def render(status: dict[str, Any], *, detailed: bool) -> Panel:
    pipeline, agent, terminals = status["pipeline"], status["current_agent"], status["active_terminals"]
    marks = dict.fromkeys(pipeline["completed_stages"], " ✓") | {pipeline["current_stage"]: " ●"}
    stages = " → ".join(f"[{stage}{marks[stage]}]" if stage in marks else stage for stage in pipeline["stages"])
    active = status["orchestration"]["active"]
    if active:
        lines = [f"{status['orchestration']['title']}  {pipeline['story_progress']}", stages]
        if not running_url():
            lines.append("No server is up, so nothing advances. `dera` starts one.")
    else:
        lines = ["Nothing is running."]
    if agent and (detailed or status["educational"]["enabled"]):
        lines += ["", f"Current: @{agent['id']}", f"Task: {agent['task']}", f"Why: {agent['reason']}", ""]
        if tradeoffs := status["educational"]["tradeoffs"][-5:]:
            lines += ["Trade-offs considered:", *(f" • {text}" for text in tradeoffs), ""]
        lines += [
            f"Terminals: {len(terminals)}",
            *(" @{agent} pid:{pid} — {task} ({elapsed})".format(**t) for t in terminals),
        ]
        lines += ["", f"Next: {agent['next']}"]
    elif agent:
        names = ", ".join(f"@{terminal['agent']}" for terminal in terminals)
        lines += [f"@{agent['id']} — {agent['task']}", f"Terminals: {len(terminals)} ({names})"]
    lines += ["Needs you, c{checkpoint}: {reason}".format(**decision) for decision in status["surface_decisions"]]
    if detailed:
        lines += [f"Error: {error['message'].splitlines()[0]}" for error in status["errors"][:3]]
    clock = f"  ⏱ {duration(timedelta(seconds=status['elapsed']['session_seconds']))}" if active else ""
    return Panel(Text(inert("\n".join(lines))), title=f"🤖 Bob{clock}", title_align="left", expand=False)
