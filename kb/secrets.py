"""Finding credentials in text, with no use of the network: a maintained scanner, and the few rules that it lacks."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from django.conf import settings

from kb.sidecars import Sidecar, SidecarError
from sdd.errors import BadInput

logger = logging.getLogger(__name__)

JWT_SAMPLE = "eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9lIi"  # its subject is 1234567890, John Doe
MASK = "[secret]"
KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
NAMES = r"pass(?:word|wd|phrase)?|pwd|senha|secret|segredo|token|credential|(?:api|access|private|secret|auth)[_ -]?key"
VALUE = r"""\\?["'`]?(?P<secret>(?<=["'`])[^\s"'`\\]{6,200}(?=\\?["'`])|[^\s"'`,;\\]{5,200}[^\s"'`,;.:)\]}\\])"""


class Rule(NamedTuple):
    cues: tuple[str, ...]  # one of which is in the text, in lower case, wherever the pattern is
    pattern: re.Pattern[str]
    guess: bool  # It goes by what stands around the value, and so would misread much code.


def _rule(cues: str, pattern: str, *, guess: bool = False) -> Rule:
    return Rule(tuple(cues.split("|")), re.compile(pattern), guess)


RULES = {
    "private-key": _rule(
        "private key",
        rf"{KEY_BEGINS}(?P<secret>(?:(?:\s|\\n)+(?:[\w-]+: \S+|[A-Za-z0-9+/=]{{16,}}))+(?:(?:\s|\\n)+[\w+/=]+)?)",
    ),
    "aws-access-key": _rule("akia|asia", r"\b(?P<secret>(?:AKIA|ASIA)(?![A-Z0-9]*EXAMPLE)[A-Z0-9]{16})\b"),
    "telegram-token": _rule(":aa", r"(?<!\d)(?P<secret>\d{8,10}:AA[\w-]{32,34})"),
    "url-password": _rule("://", r"://[^\s/:@]{0,100}:(?P<secret>[^\s/@]{3,200})@", guess=True),
    "authorization": _rule("bearer|basic", r"\b(?i:bearer|basic)\s+(?P<secret>[\w.~+/-]{12,}=*)", guess=True),
    "assignment": _rule(
        "pass|pwd|senha|secret|segredo|token|credential|key",
        rf"""(?i:{NAMES})[\\"'`*]{{0,2}}[ \t]*(?:=>|:=|[=:])[ \t*]*{VALUE}""",
        guess=True,
    ),
    "sentence": _rule(
        "pass|senha|secret|segredo|token|key|chave",
        rf"""\b(?i:{NAMES}|chave)\b(?: [^\s.]{{1,30}}){{0,5}}? (?i:is|was|é|era|to|para):? {VALUE}""",
        guess=True,
    ),
}
STAND_IN = re.compile(r"^[$<{%\[(*/~]|[<({\[]|\.\.\.|(?i:xxx|\*\*\*|example|changeme|your[_-]|redacted|placeholder)")
# A name, a number with its unit, a version or an algorithm.
PLAIN = re.compile(
    r"[^\W\d]+([./:-]+[^\W\d]+\d{0,3})*|[\d.,:-]+-?[A-Za-z-]*"
    r"|(?i:(sha|hs|rs|es|aes|base|utf|uuid|argon|pbkdf|ed|oauth|v)-?\d[\w.-]{0,8})"
)
# Every credential that the scanner knows has such a stretch. Most text has none, and needs no scanner.
RANDOM = re.compile(r"(?<![A-Za-z0-9])(?:(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{10}|(?=[a-z]*[A-Z])[A-Za-z]{20})")

_scanner = Sidecar("kb.sidecars.scanner")


class Secret(NamedTuple):
    rule: str
    text: str

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:8]


def find(text: str, *, guess: bool = True) -> list[Secret]:
    """Without `guess`, only what is a credential by its own form. That suits code."""
    return find_each([text], guess=guess)[0]


def find_each(texts: Sequence[str], *, guess: bool = True) -> list[list[Secret]]:
    suspects = [text for text in texts if RANDOM.search(text)]
    scanned = _scanner("scan", suspects, str(settings.KB_RULE_CACHE)) if suspects else []
    known = dict(zip(suspects, scanned, strict=True))
    return [
        [
            *(Secret(*pair) for pair in known.get(text, ()) if guess or not _is_sample(pair[1], text)),
            *_by_own_rules(text, guess),
        ]
        for text in texts
    ]


def refuse(*texts: str) -> None:
    if found := find("\n".join(texts)):
        remedy = "Say where it is kept, such as the name of its variable, and leave its value out."
        raise BadInput(f"This text holds what looks like a secret ({found[0].rule}), so it is not stored.", remedy)


def scrub(text: str, *, guess: bool = True) -> str:
    return masked(text, found_in(text, guess=guess))


def found_in(text: str, *, guess: bool = True) -> set[str]:
    """Never fails: should the scanner be down, Dera's own rules still apply."""
    try:
        return {secret.text for secret in find(text, guess=guess)}
    except SidecarError as error:
        logger.warning("The secret scanner failed: %s", error)
        return {secret.text for secret in _by_own_rules(text, guess)}


def masked(text: str, values: Iterable[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        # A short one, such as `app`, goes only where it is a URL's password.
        text = text.replace(value, MASK) if len(value) >= 6 else text.replace(f":{value}@", f":{MASK}@")
    return text


def _by_own_rules(text: str, guess: bool) -> Iterator[Secret]:
    lower = text.lower()
    for name, rule in RULES.items():
        if (guess or not rule.guess) and any(cue in lower for cue in rule.cues):
            for found in rule.pattern.finditer(text):
                if not rule.guess or _is_a_value(name, found["secret"], text[found.start("secret") - 1]):
                    yield Secret(name, found["secret"].strip())


def _is_sample(value: str, code: str) -> bool:
    """The password of a database on this machine or in a container, and the token that JWT's makers show."""
    return bool(re.search(rf":{re.escape(value)}@(127\.0\.0\.1|[\w-]+)(?![\w.-])", code)) or JWT_SAMPLE in value


def _is_a_value(rule: str, value: str, before: str) -> bool:
    if STAND_IN.search(value) or "://" in value:
        return False
    if rule == "url-password":
        return value.lower() not in {"pass", "password", "pwd", "secret", "senha"}
    return not PLAIN.fullmatch(value) or (len(value) >= 20 and value.isalpha() and before != ".")
