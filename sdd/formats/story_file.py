"""A story as a Markdown file with YAML front matter, which a person may edit."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import yaml
from pydantic import ValidationError

from sdd.drafts import StorySpec
from sdd.errors import BadInput, did_you_mean
from sdd.formats.markdown import Document
from sdd.text import fold

IN_THE_BODY = {"title", "description", "criteria"}
CRITERIA = r"acceptance criteria|criterios de aceit"
PARTS = re.compile(r"\s*---[ \t]*\n(?P<fields>.*?)\n---[ \t]*\n\s*#[ \t]+(?P<title>[^\n]*)(?P<body>.*)", re.DOTALL)
FORM = "A story begins with its fields between two lines of ---, then `# Title`, and has `## Acceptance criteria`."


def write(story: StorySpec, proven: Collection[str] = (), changed: Sequence[str] = (), notes: str = "") -> str:
    values = story.model_dump(exclude=IN_THE_BODY)
    fields = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    parts = [
        f"---\n{fields}---",
        f"# {story.title}",
        nested(story.description),
        "## Acceptance criteria",
        "\n".join(f"- [{'x' if text in proven else ' '}] {text}" for text in story.criteria),
        *(["## Files changed", "\n".join(f"- `{path}`" for path in changed)] if changed else []),
        *(["## Developer's notes", nested(notes)] if notes else []),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def nested(text: str) -> str:
    """Markdown that cannot end the section that it is put in, nor swallow the next."""
    document = Document(text)
    for index in [section.lines.start - 1 for section in document.sections]:
        document.lines[index] = re.sub(r"#+[ \t]*(.*)", r"**\1**", document.lines[index], count=1)
    left_open = not Document(f"{document}\n\n# End").sections  # a fence or a comment
    return "".join(f"> {line}" for line in document.lines) if left_open else "".join(document.lines)


def split(text: str) -> tuple[str, str]:
    """Its front matter, and the Markdown below that."""
    parts = PARTS.fullmatch(text)
    return (parts["fields"], f"# {parts['title']}{parts['body']}") if parts else ("", text)


def read(text: str, path: str) -> StorySpec:
    if not (parts := PARTS.fullmatch(text.replace("\xa0", " "))):
        raise BadInput("This is not a story.", FORM, path)
    try:
        fields = yaml.load(parts["fields"], yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"The story's fields are not valid YAML: {getattr(error, 'problem', error)}."
        raise BadInput(problem, "Quote values that hold `: `.", path, mark and mark.line + 2) from None
    if not isinstance(fields, dict):
        raise BadInput("The story has no fields.", FORM, path)
    fields = {fold(key).replace(" ", "_"): value for key, value in fields.items()}
    known = [name for name in StorySpec.model_fields if name not in IN_THE_BODY]
    if unknown := [key for key in fields if key not in known]:
        remedy = did_you_mean(unknown[0], known, f"The fields are {', '.join(known)}.")
        raise BadInput(f"A story has no field `{unknown[0]}`.", remedy, path)
    body = Document(f"# Title{parts['body']}")
    section = body.section(CRITERIA)
    items = body.items_in(section)
    # All else that a person wrote, above or below the criteria, belongs to the description.
    listed = {0, section.lines.start - 1 if section else 0}
    for item in items:
        listed.update(takewhile(lambda index: body.lines[index].strip(), range(item.index, len(body.lines))))
    description = "".join(line for index, line in enumerate(body.lines) if index not in listed)
    written = {"title": parts["title"], "description": description, "criteria": [item.text for item in items]}
    try:
        return StorySpec.model_validate(fields | written).assigned()
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{first['loc'][0]}: {first['msg']}.", "Correct that field.", path) from None
