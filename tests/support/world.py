"""A user's machine in a folder: an empty home, a repository, and the real `dera` command."""

import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import psycopg
import yaml

PYTHON = str(Path(sys.executable).resolve())
AGENT = Path(__file__).with_name("scripted_agent.py")
RULES = Path(__file__).resolve().parents[2] / ".tools/secret-rules"
MODEL, MODELS = "Xenova/all-MiniLM-L6-v2", RULES.with_name("huggingface")
PLAN = "docs/feature/v1/task_plan.md"
UNITTEST = f"{shlex.quote(PYTHON)} -m unittest -q"
PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q --disable-plugin-autoload"
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NETWORK = ["SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "UV_DEFAULT_INDEX"]


def passing_test(body="pass", name="test_it"):
    return f"import unittest\n\n\nclass Case(unittest.TestCase):\n    def {name}(self):\n        {body}\n"


def write(name, text):
    """A shell command for the scripted agent."""
    return f'mkdir -p "$(dirname {shlex.quote(name)})" && printf %s {shlex.quote(text)} > {shlex.quote(name)}'


def waits_for(name):
    """A shell command that ends once a file of this name is in the shared folder."""
    return f'until [ -e "$SHARED/{name}" ]; do sleep .05; done'


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


class World:
    def __init__(self, folder, programs=(), learns=True):
        self.folder, self.learns = folder, learns
        self.home, self.repo, self.shared, self.bin = (folder / name for name in ("home", "repo", "shared", "bin"))
        for made in (self.home, self.repo, self.shared, self.bin):
            made.mkdir()
        self.root = self.home / ".dera"
        for found in [*programs, shutil.which("git")]:
            self.install(found)
        self.env = {"HOME": str(self.home), "PATH": f"{self.bin}:/usr/bin:/bin", "LANG": "C.UTF-8", "PORT": "0"}
        # No test downloads a model or talks to one unless it asks to, and the scanner's rules are compiled once.
        self.env |= {"DERA_KB_MODEL": "none", "LLAMACPP_URL": "", "KF_RULE_CACHE_DIR": str(RULES)}
        self.env |= {name: os.environ[name] for name in NETWORK if name in os.environ}
        self.env |= {"PYTHONPATH": copy} if (copy := os.environ.get("DERA_TEST_SOURCE")) else {}  # see tests/faults
        self.database = None  # One that is migrated already saves each test a second.
        self.command, self.started = [sys.executable, "-P", "-m", "dera"], []
        self.git("init", "-q", "-b", "main")
        self.write({"test_base.py": passing_test(), "README.md": "# Sample\n"})
        self.script()
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()

    def install(self, program):
        (self.bin / Path(program).name).symlink_to(program)

    def use_model(self):
        """The default one, which all worlds download to one place."""
        del self.env["DERA_KB_MODEL"]
        self.env |= {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
        self.env["HF_HOME"] = str(MODELS)

    def wait_for_knowledge(self):
        """Otherwise an agent goes without what is not found within a second."""
        folders = [str(Path(__file__).with_name("patient")), self.env.get("PYTHONPATH")]
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(text.encode())

    def configure(self, **settings):
        agent = {"adapter": "command", "command": [PYTHON, "-IS", str(AGENT), str(self.shared)]}
        usual = {
            "checks": {"test": UNITTEST},
            "agents": {"default": agent},
            "sandbox": {"writable": [str(self.shared)]},
            "kb": None if self.learns else False,
        }
        chosen = {key: value for key, value in (usual | settings).items() if value is not None}
        self.write({".dera-core/project-config.yaml": yaml.safe_dump(chosen)})

    def script(self, steps=None):
        """See scripted_agent.py."""
        (self.shared / "script.json").write_text(json.dumps(steps or {}))

    def plan(self, graph, files=None, completion=(), extra=None, commit=True):
        """An SDD plan from {id: "dependencies"}."""
        rows = "".join(f"| {key} | Tarefa {key} | {after or '—'} | A Fazer |\n" for key, after in graph.items())
        text = "# Plano\n\n## 1. Identificação\n- **Feature/Projeto**: Feature\n- **Status**: Aprovado\n\n"
        text += f"## 4. Lista de Tasks\n| ID | Nome | Dependências | Status |\n|---|---|---|---|\n{rows}"
        text += "\n## 7. Critérios de Conclusão Geral\n" + "".join(f"- [ ] {criterion}\n" for criterion in completion)
        self.write({PLAN: text})
        for key in graph:
            listed = "".join(f"- `{name}`\n" for name in (files or {}).get(key, []))
            task = (
                f"# {key}\n\n## 1. Identificação\n- **Status**: A Fazer\n{(extra or {}).get(key, '')}\n"
                f"## 2. Objetivo da Task\nObjetivo de {key}.\n\n## 4. Aceite Técnico\n- [ ] Critério de {key}\n\n"
                f"## 5. Arquivos Impactados\n### 5.1 A Criar\n{listed}\n## 8. Checklist Final\n- [ ] Revisada\n"
            )
            self.write({PLAN.replace("task_plan", f"tasks/{key}"): task})
        if commit:
            self.commit()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")
        return self.git("rev-parse", "HEAD")

    def git(self, *args, cwd=None):
        argv = ["git", "-c", "user.name=User", "-c", "user.email=user@example.com", *args]
        return subprocess.check_output(argv, cwd=cwd or self.repo, env=self.env, text=True).strip()

    def argv(self, args):
        if (
            self.database
            and not self.root.exists()
            and not {"DATABASE_URL", "DATABASE_URL_FILE", "DERA_HOME"} & set(self.env)
        ):
            for folder in (self.root, self.root / "data"):
                folder.mkdir(mode=0o700)
            shutil.copy(self.database, self.root / "data")
        return [*self.command, *map(str, args)]

    def dera(self, *args, expect=None, cwd=None):
        argv = self.argv(args)
        done = subprocess.run(
            argv,
            cwd=cwd or self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert expect is None or done.returncode == expect, (
            f"{done.returncode}\n{done.stdout}\n{done.stderr}\n{self.logs()}"
        )
        return done

    def run(self, *args, expect=0, plan=PLAN):
        """`dera run --json`, with its tasks by id."""
        done = self.dera("run", plan, "--json", *args, expect=expect)
        facts = json.loads(done.stdout)
        return SimpleNamespace(
            **facts | {"tasks": {task["id"]: task for task in facts["tasks"]}, "stderr": done.stderr}
        )

    def background(self, *args):
        return self.start(self.argv(args), self.env)

    def start(self, argv, env, cwd=None):
        with (self.folder / f"output-{len(self.started)}").open("w") as output:
            process = subprocess.Popen(
                argv, cwd=cwd or self.repo, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        process.output = partial(Path(output.name).read_text, errors="replace")  # It may end in half a character.
        self.started.append(process)
        return process

    def serve(self, *args):
        server = self.background("start", "--no-browser", *args)
        server.link = until(lambda: re.search(r", once: (\S+)\n", server.output()))[1]
        server.url = server.link.partition("/sign-in")[0]
        return server

    def release(self, name, when):
        """Let the agents that wait for `name` go on, as soon as the condition holds."""
        threading.Thread(target=lambda: until(when) and (self.shared / name).touch(), daemon=True).start()

    def calls(self, task=None, role=None):
        """The scripted agent's runs, in the order in which they began."""
        found = sorted(
            (json.loads(file.read_text()) for file in self.shared.glob("call-*.json")), key=lambda c: c["start"]
        )
        return [SimpleNamespace(**c) for c in found if task in {None, c["task"]} and role in {None, c["role"]}]

    def roles(self, task):
        return [call.role for call in self.calls(task)]

    def files(self, revision):
        return self.git("ls-tree", "-r", "--name-only", revision).splitlines()

    def rows(self, query):
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url) as database:
                return database.execute(query).fetchall()
        with closing(sqlite3.connect(self.root / "data/dera.sqlite3", timeout=30)) as database, database:
            return database.execute(query).fetchall()

    def logs(self):
        return "".join(file.read_text(errors="replace")[-4000:] for file in self.root.glob("logs/w*.log"))

    def assert_green(self, branch, command=UNITTEST):
        """Every commit that Dera added passes the tests in a fresh clone."""
        clone = self.folder / "verify"
        shutil.rmtree(clone, ignore_errors=True)
        self.git("clone", "-q", str(self.repo), str(clone))
        for commit in self.git("rev-list", f"main..{branch}").split():
            self.git("checkout", "-qf", commit, cwd=clone)
            env = self.env | {"PYTHONDONTWRITEBYTECODE": "1"}
            done = subprocess.run(command, shell=True, cwd=clone, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def alive(processes):
    running = each(processes, lambda process: process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return [process for process, yes in running.items() if yes]


def stop(process, how):
    """Send the signal, and wait until it and all that it had started have ended."""
    below = family(process)
    process.send_signal(how)
    status = process.wait(60)
    until(lambda: not alive(below), 30)
    return status


def each(processes, ask):
    """The answers of those that have not ended meanwhile."""
    answers = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            answers[process] = ask(process)
    return answers


def child(process, word):
    """The launcher's own child whose command line holds this word."""

    def find():
        for candidate in alive(psutil.Process(process.pid).children()):
            with suppress(psutil.Error):
                if word in " ".join(candidate.cmdline()):
                    return candidate
        return None

    return until(find)
