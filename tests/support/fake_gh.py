"""A stand-in for GitHub's `gh`, as its manual describes the commands that Dera uses. Its state is one JSON file.

It refuses what the real one refuses: an unknown flag or field, a second pull request for a branch, a branch that was
not pushed, a body past GitHub's limit, and anything at all without a login.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

file = Path(sys.argv[1])
state = json.loads(file.read_text())
with file.with_suffix(".log").open("a") as log:
    log.write(json.dumps(sys.argv[2:]) + "\n")
FLAGS = {
    "auth status": [],
    "repo create": ["--source", "--remote"],
    "pr list": ["--head", "--state", "--json"],
    "pr create": ["--head", "--base", "--title", "--body-file"],
    "pr edit": ["--body-file"],
    "pr view": ["--json"],
    "run view": ["--job"],
    "api": ["--hostname"],
}
command = "api" if sys.argv[2] == "api" else " ".join(sys.argv[2:4])
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("target", nargs="?")
for flag in FLAGS[command]:
    parser.add_argument(flag)
for switch in ("--private", "--push", "--log-failed", "--paginate"):
    parser.add_argument(switch, action="store_true")
given = parser.parse_args(sys.argv[2 + len(command.split()) :])


def fail(text, status=1):
    print(text, file=sys.stderr)
    sys.exit(status)


def tip(branch):
    return subprocess.check_output(["git", "ls-remote", "origin", f"refs/heads/{branch}"], text=True)[:40]


def fields(pull):
    known = pull | {"headRefOid": tip(pull["head"]), "isCrossRepository": False}
    return {name: known[name] for name in given.json.split(",")}


def body():
    text = sys.stdin.read()
    return text if len(text) <= 65536 else fail("GraphQL: Body is too long (maximum is 65536 characters)")


def save():
    file.with_suffix(".new").write_text(json.dumps(state))
    file.with_suffix(".new").replace(file)


if not state.get("logged_in", True):
    fail("To get started with GitHub CLI, please run:  gh auth login", 4)
if command in state.get("down", []):
    fail("HTTP 502: Bad Gateway")
pulls = state.setdefault("pulls", [])
pull = next((each for each in pulls if each["url"] == given.target), None)
if command == "repo create":
    subprocess.check_call(["git", "init", "-q", "--bare", state["remote"]])
    subprocess.check_call(["git", "remote", "add", given.remote, state["remote"]])
    subprocess.check_call(["git", "push", "-q", given.remote, "HEAD"])
elif command == "pr list":
    print(json.dumps([fields(p) for p in pulls if p["head"] == given.head and p["state"] == given.state.upper()]))
elif command == "pr create":
    base = given.base or "main"
    if other := next((p for p in pulls if (p["head"], p["base"], p["state"]) == (given.head, base, "OPEN")), None):
        fail(f'a pull request for branch "{given.head}" into branch "{base}" already exists:\n{other["url"]}')
    if not tip(given.head) or not tip(base):
        fail("pull request create failed: GraphQL: Head sha can't be blank, Base sha can't be blank")
    url = f"https://github.example/team/project/pull/{len(pulls) + 1}"
    new = {"url": url, "head": given.head, "base": base, "title": given.title, "body": body(), "state": "OPEN"}
    pulls.append(new | {"statusCheckRollup": [], "reviews": [], "comments": []})
    save()
    print(url)
elif command == "pr edit":
    pull["body"] = body()
    save()
    print(pull["url"])
elif command == "pr view":
    print(json.dumps(fields(pull)))
elif command == "run view":
    print(state["logs"][given.job])
elif command == "api":  # One array for each page, with nothing between them.
    print("".join(json.dumps([comment]) for comment in pulls[int(given.target.split("/")[-2]) - 1]["comments"]) or "[]")
