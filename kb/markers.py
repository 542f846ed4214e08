"""What agents and people write in double brackets to the knowledge base."""

import re
from dataclasses import dataclass, field

LEARNED_TYPES = """
    decision architecture business-rule integration dependency bug fix test review vuln ui-pattern stack env-config
    command note
""".split()  # noqa: SIM905
SHORTEST_FACT, SHORTEST_QUESTION = 8, 4
LONGEST = 20_000  # An opening that is not closed within this many characters is plain text.
TOOLS = {"reindex": "reindex", "index-chat": "index-chat", "indexchat": "index-chat", "health": "health"}
SLUG = r"[a-z0-9_-]{1,100}"
PLACEHOLDER = re.compile(rf"\{{\{{\s*kb:\s*({SLUG})\s*\}}\}}", re.IGNORECASE)
REMEMBER = r"(?:(?-i:REMEMBER)\b|REMEMBER(?=\s*:|\s+type=))"  # `[[Remember me]]` is a wiki's link.
OPENS = re.compile(rf"\[\[(?={REMEMBER}|CONSULT:|KB:|KB-BLOCK\s)", re.IGNORECASE)
BRACKETS = r"\[(?:[^\[\]\n]|\[[^\[\]\n]{0,200}\]){0,200}\]"  # such as those of `List[List[int]]`, which close no marker
INSIDE = "|".join(rf"(?:(?!{OPENS.pattern}){piece}){{0,{LONGEST}}}?" for piece in (f"(?>{BRACKETS}|.)", "."))
MARKER = re.compile(
    rf"\[\[{REMEMBER}(?:\s+type=(?P<type>[\w-]+))?\s*:?(?P<fact>{INSIDE})\]\](?!\])"
    rf"|\[\[CONSULT:(?P<question>{INSIDE})\]\](?!\])"
    r"|\[\[KB:(?P<tool>[^\[\]]{0,100})\]\]"
    rf"|\[\[KB-BLOCK\s+(?P<slug>{SLUG})\s*\]\](?P<block>{INSIDE})\[\[/KB-BLOCK\]\]",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Markers:
    facts: dict[str, str] = field(default_factory=dict)  # each one's type
    questions: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    blocks: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.facts or self.questions or self.tools or self.blocks)

    def take(self, text: str) -> str:
        """Keep the markers of `text`, and give it back without them."""
        return MARKER.sub(self._keep, text) if "[[" in text else text

    def _keep(self, found: re.Match[str]) -> str:
        fact, question, tool, block = ((found[name] or "").strip() for name in ("fact", "question", "tool", "block"))
        if len(fact) >= SHORTEST_FACT:
            kind = (found["type"] or "").lower().replace("_", "-")
            self.facts[fact] = kind if kind in LEARNED_TYPES else "note"
        if len(question) >= SHORTEST_QUESTION and question not in self.questions:
            self.questions.append(question)
        if tool.lower() in TOOLS and TOOLS[tool.lower()] not in self.tools:
            self.tools.append(TOOLS[tool.lower()])
        if len(block) >= SHORTEST_FACT:
            self.blocks[found["slug"].lower()] = block
        return ""


def split_open(text: str) -> tuple[str, str]:
    """`text` has no whole marker. Gives it up to the line where one may still be closed, and from there on."""
    openings = [found.start() for found in OPENS.finditer(text, max(len(text) - LONGEST, 0))] if "[[" in text else []
    cut = text.rfind("\n", 0, openings[-1]) + 1 if openings else len(text)
    return text[:cut], text[cut:]


def inert(text: str) -> str:
    """For text that is shown to an agent, who might repeat it."""
    return OPENS.sub("[ [", text)
