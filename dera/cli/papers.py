"""`dera documents`: reading and editing what planning wrote."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from dera.cli.finding import find_run
from dera.cli.runs import operator, refusals
from dera.terminal import put, put_json, say
from orchestration.bob import editing
from sdd.errors import BadInput
from sdd.models import Document
from sdd.text import read_text


def run(repo: Path | None, number: int | None, name: str, *, edit: bool, file: Path | None, as_json: bool) -> None:
    session = find_run(repo, number)
    documents = list(session.epic.documents.exclude(text=""))
    if name or edit or file:
        documents = [_find(documents, name)]
    if edit:
        _edit(documents[0])
    elif file:
        with refusals():
            editing.save(documents[0], read_text(file), operator())
    if edit or file:
        say(f"{documents[0].path} is {'saved' if documents[0].text else 'removed'}. `dera answer` shows the plan.")
    if as_json:
        put_json({"documents": [{"path": each.path, "label": each.label, "text": each.text} for each in documents]})
    elif not name:
        put("\n".join(f"{each.label:<15} {each.path}" for each in documents) or f"{session} has no documents.")
    elif not edit and not file:
        put(documents[0].text.rstrip())


def _find(documents: list[Document], name: str) -> Document:
    """By its path, the end of its path, its label or a story's id."""
    wanted = name.lower()
    endings = (f"/{wanted}", f"/{wanted}.md", f"/{wanted}.story.md")
    found = [each for each in documents if each.label.lower() == wanted or f"/{each.path}".lower().endswith(endings)]
    if not found:
        raise BadInput(f"There is no document `{name}`.", "`dera documents` lists them.")
    if len(found) > 1:
        raise BadInput(f"{name} could be any of: {', '.join(map(str, found))}.", "`dera documents` lists them.")
    return found[0]


def _edit(document: Document) -> None:
    """A text that is refused stays on disk, so that nothing typed is lost."""
    file = Path(tempfile.mkdtemp(prefix="dera-")) / Path(document.path).name
    file.write_text(document.text, encoding="utf-8")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        subprocess.run([*shlex.split(editor), str(file)], check=True)
        with refusals():
            editing.save(document, read_text(file), operator())
    except (OSError, subprocess.CalledProcessError) as error:
        raise BadInput(f"The editor failed: {error}", "Set EDITOR, or pass --file.") from None
    except BadInput as error:
        error.remedy += f"\nYour text is kept: dera documents {document.path} --file {file}"
        raise
    file.unlink()
    file.parent.rmdir()
