"""A `command` agent that follows a script. It needs only the standard library, and calls no model."""

import json
import os
import sys
import time
from pathlib import Path


def main() -> None:
    brief = json.loads(Path(os.environ["DERA_BRIEF"]).read_text())
    role, task = brief["role"], json.loads(Path(sys.argv[1]).read_text()).get(brief["task"], {})
    time.sleep(float(sys.argv[2]))
    if role in {"develop", "fix", "repair"}:
        for name, text in task.get(role, {}).items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text)
            print(f"Scripted: wrote {name}")
        return
    demand = task.get(role)
    findings = (
        [demand["finding"]] if demand and demand["wants"] not in Path(demand["finding"]["file"]).read_text() else []
    )
    criteria = [{"id": criterion["id"], "status": "met", "evidence": "Scripted."} for criterion in brief["criteria"]]
    verdict = "rejected" if findings else "approved"
    print(
        json.dumps({"verdict": verdict, "summary": "A scripted verdict.", "criteria": criteria, "findings": findings})
    )


if __name__ == "__main__":
    main()
