"""A `command` agent that follows script.json in the folder that it is given, and records each call there.

The script maps "TASK ROLE" or "ROLE" to steps, one for each call; the last one repeats. A step is a shell command,
which stands in for the agent, or for a reviewer a verdict, whose criteria are all met unless it says otherwise.
For a planner it is the answer, and work on a whole story goes by the story's id.
With no step, an executor adds a line to a file of its task's own and a reviewer approves.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

shared = Path(sys.argv[1])
brief = json.loads(Path(os.environ["DERA_BRIEF"]).read_text())
task, role = brief["task"] or brief.get("story"), brief.get("step", brief["role"])
number = len(list(shared.glob(f"call-{task}-{role}-*.json")))
call = brief | {
    "task": task,
    "role": role,
    "prompt": sys.stdin.read(),
    "start": time.time(),
    "end": None,
    "env": dict(os.environ),
}


def record():
    draft = shared / f"draft-{task}-{role}"
    draft.write_text(json.dumps(call))
    draft.replace(shared / f"call-{task}-{role}-{number}.json")


record()
script = json.loads((shared / "script.json").read_text())
default = {} if brief["schema"] else f"echo '# {role}' >> 'work_{task}.py'"
steps = script.get(f"{task} {role}") or script.get(role) or [default]
step = steps[min(number, len(steps) - 1)]
command = step if isinstance(step, str) else step.pop("run", "")
status = (
    subprocess.call(command, shell=True, env=os.environ | {"SHARED": str(shared), "TASK": str(task)}) if command else 0
)
if isinstance(step, dict) and "verdict" not in brief["schema"]["properties"]:
    print(json.dumps(step))
elif isinstance(step, dict):
    met = [{"id": criterion["id"], "status": "met", "evidence": "Seen."} for criterion in brief["criteria"]]
    print(json.dumps({"verdict": "approved", "summary": "Fine.", "criteria": met, "findings": []} | step))
call["end"] = time.time()
record()
sys.exit(status)
