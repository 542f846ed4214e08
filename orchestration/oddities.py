"""What is unusual about a repository is said, or refused with its remedy, before a run starts."""

from orchestration.config import Config
from orchestration.git import submodules
from orchestration.git.checkout import Checkout
from sdd.errors import BadInput
from sdd.text import printable


def notes(checkout: Checkout, config: Config) -> list[str]:
    if not (head := checkout.git.resolve("HEAD^{commit}")):
        return []
    if checkout.lacks_files(head):
        remedy = "Fetch them with `git archive HEAD >/dev/null`, which changes nothing else."
        raise BadInput("This partial clone does not hold every file of its last commit.", remedy, checkout.path)
    said = [
        f"Dera does not run the git filter `{name}`. Agents see its files as git stores them, and what they write is "
        "committed as it is."
        for name in sorted(checkout.filters(head) - {"lfs"})
    ]
    if empty := [name for name in submodules.commits(checkout.git) if not (checkout.path / name / ".git").exists()]:
        said.append(f"Agents find {', '.join(empty)} empty until you run `git submodule update --init --recursive`.")
    for pattern in config.copy_files:
        if not checkout.untracked([pattern]):
            said.append(f"copy_files: no untracked file matches {pattern}.")
    return [printable(note) for note in said]
