"""GitHub, through the user's own `gh` and its login."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from orchestration.git.run import Git

NEEDS_LOGIN = 4  # gh's exit status
QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1", "CLICOLOR_FORCE": "0"}


class GitHubError(Exception):
    pass


class Unavailable(GitHubError):
    """There is no `gh`, no login or no GitHub here. The message completes "since ..."."""


class GitHub:
    def __init__(self, checkout: Path, search_path: str, *, seconds: float, remote: str = "") -> None:
        self.checkout, self.seconds = checkout, seconds
        self.env = {name: value for name, value in os.environ.items() if name not in {"GH_REPO", "GH_FORCE_TTY"}}
        self.env |= QUIET | {"PATH": search_path}
        git = Git(checkout)
        if remote and len(git("remote").splitlines()) > 1:  # Left to itself, gh would prefer `upstream`.
            self.env["GH_REPO"] = git("remote", "get-url", "--push", remote)

    def check_login(self) -> None:
        self._run("auth", "status")

    def create_repository(self) -> None:
        """A private one, as `origin`, with the commits that there are."""
        self._run("repo", "create", self.checkout.name, "--private", "--source=.", "--remote=origin", "--push")

    def open_pull_request(self, branch: str) -> dict[str, Any] | None:
        listed = self._run("pr", "list", "--head", branch, "--state", "open", "--json", "url,body,isCrossRepository")
        return next((found for found in self._json(listed) if not found.get("isCrossRepository")), None)

    def create(self, branch: str, base: str, title: str, body: str) -> str:
        options = ["--head", branch, *(["--base", base] if base else []), "--title", title, "--body-file", "-"]
        return self._run("pr", "create", *options, stdin=body).strip().rpartition("\n")[2]

    def edit(self, url: str, body: str) -> None:
        self._run("pr", "edit", url, "--body-file", "-", stdin=body)

    def view(self, url: str) -> dict[str, Any]:
        return self._json(self._run("pr", "view", url, "--json", "state,headRefOid,statusCheckRollup,reviews"))[0]

    def line_comments(self, url: str) -> list[dict[str, Any]]:
        if not (found := re.fullmatch(r"https?://([^/]+)/([^/]+/[^/]+)/pull/(\d+)", url)):
            raise GitHubError(f"{url} is not the address of a pull request.")
        path = f"repos/{found[2]}/pulls/{found[3]}/comments"
        return self._json(self._run("api", path, "--paginate", "--hostname", found[1]))

    def failed_log(self, details_url: str) -> str:
        """Of a GitHub Actions job. Other services keep their logs to themselves."""
        job = re.search(r"/actions/runs/\d+/jobs?/(\d+)", details_url)
        return self._run("run", "view", "--job", job[1], "--log-failed") if job else ""

    def _run(self, *args: str, stdin: str = "") -> str:
        if not (program := shutil.which("gh", path=self.env["PATH"])):
            raise Unavailable("GitHub's `gh` is not installed")
        try:
            done = subprocess.run(
                [program, *args],
                cwd=self.checkout,
                env=self.env,
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.seconds,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitHubError(f"gh {args[0]}: {error}") from None
        if done.returncode and "known GitHub host" in done.stderr:
            raise Unavailable("the remote is not on GitHub")
        if done.returncode == NEEDS_LOGIN:
            raise Unavailable("`gh` is not logged in (`gh auth login`)")
        if done.returncode:
            raise GitHubError(f"gh {args[0]} {args[1]}: {done.stderr.strip()}")
        return done.stdout

    @staticmethod
    def _json(text: str) -> list[dict[str, Any]]:
        """The objects in one value, or in the arrays that `--paginate` prints one after another."""
        found: list[dict[str, Any]] = []
        text = text.strip()
        try:
            while text:
                value, end = json.JSONDecoder().raw_decode(text)
                found, text = found + (value if isinstance(value, list) else [value]), text[end:].lstrip()
        except ValueError as error:
            raise GitHubError(f"gh printed no JSON: {error}") from None
        return found
