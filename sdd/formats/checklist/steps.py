"""Finding a plan's steps, each tied to its line."""

import re
from dataclasses import dataclass, field

from sdd.formats.markdown import Document
from sdd.plan import Mark

BOX = re.compile(
    r"(?P<indent>\s*)(?:[-*+•]|\d+[.)])\s*\[(?P<mark> ?[xX] ?|[^\w\]]{0,2})\](?!\()(?P<star>\\?\*(?!\*))?(?P<text>.*)"
)
TAG = r"\[(?i:(?:agente?|modelo?): )?[^\[\]\s]{1,40}\](?!\()|\([Pp]\)"
ID = r"[Tt]-?\d{1,6}(?:\.\d{1,6}){0,9}(?:-?[a-zA-Z])?|[A-Z]{2,6}-\d{1,6}[a-z]?|\d{1,4}(?:\.\d{1,4}){0,9}[a-z]?"
HEAD = re.compile(
    rf"(?P<before>(?:(?:{TAG})\s*){{0,5}})(?P<word>(?i:task|tarefa|step)\s+)?\[?(?P<id>{ID})(?P<end>[.:)\]]{{0,2}})"
    rf"(?P<star>\\?\*)?(?=\s|$)(?P<after>(?:\s*(?:{TAG})){{0,5}})[\s:–—-]*(?P<title>.*)"
)
DEEPEST = 10  # Boxes that are indented further are siblings.
MARKS = dict.fromkeys(["x", "X", "✓", "✔", "✔\ufe0f", "✅"], Mark.DONE) | {"~": Mark.CANCELLED}
ENDS = re.compile(r"---|\*\*\*|\W{0,4}(checkpoint|task \d)", re.IGNORECASE)  # what is no longer about the step above
PHASE = re.compile(r"\W*(phase|fase|etapa|stage|フェーズ)\s*\d", re.IGNORECASE)


@dataclass(eq=False)
class Step:
    id: str  # empty if the plan gives it none
    title: str
    index: int  # of its line
    mark: Mark
    indent: int
    headings: tuple[str, ...]  # those above it, outermost first, without the file's title
    tags: list[str] = field(default_factory=list)
    optional: bool = False
    round: int = 1  # rises where the plan's numbering starts again
    details: list[str] = field(default_factory=list)  # the lines below it
    end: int = 0  # the index after the last of those
    boxes: list[int] = field(default_factory=list)  # lines with its own checklist
    parent: "Step | None" = None
    children: "list[Step]" = field(default_factory=list)

    @property
    def parallel(self) -> bool:
        return "P" in self.tags

    @property
    def lines(self) -> range:
        return range(self.index + 1, self.end)

    @property
    def text(self) -> str:
        return " ".join(" ".join([self.title, *self.details]).split())

    @property
    def ancestors(self) -> "list[Step]":
        return [*self.parent.ancestors, self.parent] if self.parent else []

    @property
    def phase(self) -> str:
        return next((name for name in self.headings if PHASE.match(name)), "".join(self.headings[:1]))


def find(document: Document) -> list[Step]:
    """Every checkbox outside code and comments."""
    titled = [section.level for section in document.sections].count(1) == 1
    headings = {s.lines.start - 1: s for s in document.sections if not (titled and s.level == 1)}
    steps, above, current = list[Step](), dict[int, str](), None
    for index, raw in enumerate(document.lines):
        line = raw.rstrip().expandtabs(4).replace("\xa0", " ")
        if section := headings.get(index):
            above = {level: title for level, title in above.items() if level < section.level}
            above[section.level], current = section.title, None
        elif index not in document.literal and (box := BOX.match(line)):
            steps.append(current := _step(box, index, tuple(above.values())))
        elif current and line:
            if index not in document.literal and ENDS.match(line):
                current = None
            else:
                current.details.append(line[min(current.indent, len(line) - len(line.lstrip())) :])
                current.end = index + 1
    return steps


def nest(steps: list[Step]) -> None:
    """`1.2` is below `1`, however it is indented. A box with no number is below the one that is less indented."""
    by_id, open_ones = dict[str, Step](), list[Step]()
    for step in steps:
        open_ones = [each for each in open_ones if each.indent < step.indent and each.headings == step.headings]
        step.parent = by_id.get(step.id.rpartition(".")[0]) if step.id else next(reversed(open_ones), None)
        if step.parent:
            step.parent.children.append(step)
        if step.id:
            by_id[step.id] = step
        open_ones = [*open_ones, step][:DEEPEST]


def tags_of(head: re.Match[str]) -> list[str]:
    return [tag[1:-1].upper() for tag in re.findall(TAG, head["before"] + head["after"])]


def _step(box: re.Match[str], index: int, headings: tuple[str, ...]) -> Step:
    text = " ".join(box["text"].replace("**", "").split())
    struck = text.startswith("~~") and box["mark"].strip() not in MARKS
    text = text.replace("~~", "")
    mark = Mark.CANCELLED if struck else MARKS.get(box["mark"].strip(), Mark.OPEN)
    step = Step("", text, index, mark, len(box["indent"]), headings, optional=bool(box["star"]))
    head = HEAD.match(re.sub(rf"`({ID}|{TAG})`", r"\1", text))
    if head and not (head["id"].isdigit() and not head["end"] and not head["word"]):  # `3 retries` has no id.
        step.id, step.title, step.optional = head["id"], head["title"], step.optional or bool(head["star"])
        step.tags = tags_of(head)
    return step
