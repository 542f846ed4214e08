"""Set-up and check commands for a repository that names none."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass

PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
REQUIREMENTS = re.compile(r"((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt")
FOR_TESTS = {"dev", "test", "tests", "testing"}
NODE_TEST = re.compile(r"[._-]test\.[cm]?js$|(^|/)test/.*\.[cm]?js$")
NODE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn"),
    "bun.lock": ("bun install --frozen-lockfile", "bun run"),
    "package-lock.json": ("npm ci", "npm"),
}
Found = tuple[str, str] | None  # set-up, and the test command


@dataclass(frozen=True)
class Tree:
    files: set[str]
    read: Callable[[str], str]
    has_program: Callable[[str], bool]


def detect(tree: Tree) -> tuple[str, dict[str, str]]:
    """One test command for each language that has tests."""
    finders = {"python": _python, "node": _node, "go": _go, "rust": _rust, "jvm": _jvm}
    found = {name: result for name, finder in finders.items() if (result := finder(tree))}
    if (
        not found
        and "Makefile" in tree.files
        and (target := re.search(r"^(test|check)\s*:", tree.read("Makefile"), re.M))
    ):
        return "", {"test": f"make {target[1]}"}
    setup = " && ".join(setup for setup, _ in found.values() if setup)
    return setup, {f"test-{name}" if len(found) > 1 else "test": test for name, (_, test) in found.items()}


def linters(tree: Tree) -> dict[str, str]:
    """Those that the repository has set up, and this machine can run."""
    try:
        scripts = dict(json.loads(tree.read("package.json")).get("scripts", {}))
    except (ValueError, AttributeError, TypeError):
        scripts = {}
    manager = next((found[1] for lock, found in NODE_MANAGERS.items() if lock in tree.files), "npm").split()[0]
    found = {name: f"{manager} run {name}" for name in ("lint", "typecheck") if name in scripts}
    uses_ruff = "[tool.ruff" in tree.read("pyproject.toml") or tree.files & {"ruff.toml", ".ruff.toml"}
    if uses_ruff and (ruff := "ruff" if tree.has_program("ruff") else "uvx ruff" if tree.has_program("uvx") else ""):
        found["ruff"] = f"{ruff} check --output-format=concise"
    if "go.mod" in tree.files:
        found["vet"] = "go vet ./..."
    if "Cargo.toml" in tree.files and tree.has_program("cargo-clippy"):
        found["clippy"] = "cargo clippy --message-format=short -- -D warnings"
    return found


def _python(tree: Tree) -> Found:
    django = "manage.py" in tree.files and any(re.search(r"(^|/)tests?(\.py$|/|_)", name) for name in tree.files)
    if not django and not any(map(PYTHON_TEST.search, tree.files)):
        return None
    text = tree.read("pyproject.toml")
    uses_pytest = "pytest" in text + tree.read("setup.cfg") or {"pytest.ini", "conftest.py"} & tree.files
    runner = "manage.py test" if django and not uses_pytest else "-m pytest -q"
    if "poetry.lock" in tree.files and tree.has_program("poetry"):
        return "poetry install", f"poetry run python {runner}"
    if not tree.has_program("uv"):
        return "", f"python3 {runner}"
    try:
        pyproject = tomllib.loads(text)
    except ValueError:
        pyproject = {}
    extras = sorted(FOR_TESTS & set(pyproject.get("project", {}).get("optional-dependencies", {})))
    groups = [f"--group={name}" for name in sorted(FOR_TESTS & set(pyproject.get("dependency-groups", {})))]
    if "uv.lock" in tree.files:
        create, wanted = shlex.join(["uv", "sync", "--locked", *(f"--extra={name}" for name in extras), *groups]), []
    else:
        create, wanted = "uv venv --clear", groups
        if "setup.py" in tree.files or "build-system" in pyproject:
            wanted.append(f"--editable=.[{','.join(extras)}]" if extras else "--editable=.")
        elif "project" in pyproject:
            wanted += ["--requirement=pyproject.toml", *(f"--extra={name}" for name in extras)]
        wanted += [f"--requirement={name}" for name in sorted(tree.files) if REQUIREMENTS.fullmatch(name)]
    return f"{create} && uv pip install {shlex.join(['pytest', *wanted])}", f".venv/bin/python {runner}"


def _node(tree: Tree) -> Found:
    try:
        package = json.loads(tree.read("package.json"))
        script = package.get("scripts", {}).get("test", "no test specified")
    except (ValueError, AttributeError):
        return None
    unlocked = "npm install --no-package-lock" if package.keys() & {"dependencies", "devDependencies"} else ""
    setup, manager = next((found for lock, found in NODE_MANAGERS.items() if lock in tree.files), (unlocked, "npm"))
    if "no test specified" not in script:
        return setup, f"{manager} test"
    return (setup, "node --test") if any(map(NODE_TEST.search, tree.files)) else None


def _go(tree: Tree) -> Found:
    return ("", "go test ./...") if "go.mod" in tree.files and any(n.endswith("_test.go") for n in tree.files) else None


def _rust(tree: Tree) -> Found:
    return ("", "cargo test") if "Cargo.toml" in tree.files else None


def _jvm(tree: Tree) -> Found:
    if "pom.xml" in tree.files:
        return "", "./mvnw -B test" if "mvnw" in tree.files else "mvn -B test"
    if tree.files & {"build.gradle", "build.gradle.kts"}:
        return "", f"{'./gradlew' if 'gradlew' in tree.files else 'gradle'} --no-daemon test"
    return None
