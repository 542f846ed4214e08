import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

from dera import home
from dera.terminal import say
from orchestration import config
from orchestration.git.checkout import git_version
from orchestration.git.clone import DERA
from orchestration.git.run import Git

HERE = Path(__file__).resolve().parent
PLAN = "docs/tally/v1/task_plan.md"
SCRIPT = f"{config.FOLDER}/script.json"


def create() -> tuple[Path, Path]:
    """A new sample repository under the runtime root: its plan, and itself."""
    git_version()
    (home.prepare() / "demos").mkdir(exist_ok=True)
    repo = Path(tempfile.mkdtemp(prefix="tally-", dir=home.root() / "demos"))
    script = yaml.safe_load((HERE / "script.yaml").read_text())
    python = str(Path(sys.executable).resolve())
    pause = "1.5" if sys.stderr.isatty() else "0"  # for a person to follow
    settings = {
        "checks": {"test": f"{shlex.quote(python)} -m unittest"},
        "agents": {
            "default": {"adapter": "command", "command": [python, "-I", f"{config.FOLDER}/agent.py", SCRIPT, pause]}
        },
    }
    files = {
        **script["files"],
        **_plan(script["tasks"]),
        config.FILE: yaml.safe_dump(settings),
        SCRIPT: json.dumps(script["tasks"], indent=2),
        f"{config.FOLDER}/agent.py": (HERE / "agent.py").read_text(),
    }
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git = Git(repo, "-c", f"user.name={DERA[0]}", "-c", f"user.email={DERA[1]}")
    git("init", "--quiet", "--initial-branch=main")
    git("add", "--all", "--force")
    git("commit", "--quiet", "--no-gpg-sign", "--message=Start Tally")
    say(f"A demo in {repo}. Its agent is scripted and calls no model; the engine, git and the checks are real.")
    return repo / PLAN, repo


def _plan(tasks: dict[str, Any]) -> dict[str, str]:
    rows = [
        f"| {key} | {task['title']} | {', '.join(task['after']) or 'None'} | To do |" for key, task in tasks.items()
    ]
    table = "\n".join(["| ID | Name | Dependencies | Status |", "|---|---|---|---|", *rows])
    files = {
        PLAN: f"# Tally (scripted demo)\n\n## Tasks\n\n{table}\n\n## Completion criteria\n\n- [ ] The tests pass\n"
    }
    for key, task in tasks.items():
        # Leaving out tally/__init__.py lets T1 and T2 run side by side, and conflict.
        listed = "".join(f"- `{name}`\n" for name in task["develop"] if not name.endswith("__init__.py"))
        files[PLAN.replace("task_plan", f"tasks/{key}")] = (
            f"# {key} - {task['title']}\n\n- **Status**: To do\n\n## Objective\n\n{task['title']}.\n\n"
            f"## Acceptance criteria\n\n- {task['criterion']}\n\n## Files\n\n{listed}"
        )
    return files
