"""Stands in for `claude` under Bernstein: it sleeps, writes its file, commits, and reports as its prompt says."""

import json
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

prompt = "\n".join(sys.argv[1:])
for seconds, name in dict.fromkeys(re.findall(r"Sleep ([\d.]+) s, then write (work_\w+\.py)", prompt)):
    if not Path(name).exists():
        time.sleep(float(seconds))
        Path(name).write_text("#\n")
        subprocess.run(["git", "add", name], check=True)
        subprocess.run(["git", "commit", "-qm", f"Write {name}"], check=True)
for task in dict.fromkeys(re.findall(r"bernstein task complete (\w+)", prompt)):
    server = re.findall(r"http://127\.0\.0\.1:\d+", prompt)[0]
    token = Path(re.findall(r"Bearer \$\(cat (/[^)]+)\)", prompt)[0]).read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    body = json.dumps({"result_summary": "Done"}).encode()
    urllib.request.urlopen(urllib.request.Request(f"{server}/tasks/{task}/complete", body, headers)).close()
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "Done", "total_cost_usd": 0}))
