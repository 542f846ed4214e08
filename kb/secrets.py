"""Finding credentials in text, with no use of the network: a maintained scanner, and the few rules that it lacks."""

import hashlib
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from django.conf import settings

from kb.sidecars import Sidecar, SidecarError
from sdd.errors import BadInput

logger = logging.getLogger(__name__)

JWT_SAMPLE = "eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9lIi"  # its subject is 1234567890, John Doe
MASK = "[secret]"
KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
PASSWORD = r"""pass(?:word|wd|phrase)|pwd|senha|(?<=_)pass|\bpass(?=\\?["'=])"""
KINDS_OF_KEY = "api|access|private|secret|auth|encryption|signing|master"
KEY = rf"secret|segredo|token|credential|chave d[ae] api|(?:{KINDS_OF_KEY})[_ -]?key"
VALUE = r"""\\?["'`]?(?P<secret>(?<=["'`])[^\s"'`\\]{6,200}(?=\\?["'`])|[^\s"'`,;\\]{5,200}[^\s"'`,;.:)\]}\\])"""
GETS = rf"""[\\"'`*]{{0,2}}[ \t]*(?:=>|:=|[=:])[ \t*]*{VALUE}"""
WHOSE = r"(?: (?:of|for|to|on|in|d[aeo]s?|para)(?: [^\s.:]{1,30}){1,4}?)?"
IS = rf"(?i:{WHOSE}(?::| (?:(?:is|was|é|era|foi)(?: (?:set|reset|changed|alterada) (?:to|para))?|to):?))"
PASSWORD_CUES, KEY_CUES = "pass|pwd|senha", "secret|segredo|token|credential|key|chave"
SCANNER_SECONDS, SCANNER_REST = 20, 60


class Rule(NamedTuple):
    cues: tuple[str, ...]  # one of which is in the text, in lower case, wherever the pattern is
    pattern: re.Pattern[str]
    # For a rule that goes by what stands around the value, and so would misread much code: whether that is a secret.
    guess: Callable[[str], bool] | None


def _rule(cues: str, pattern: str, guess: Callable[[str], bool] | None = None) -> Rule:
    return Rule(tuple(cues.split("|")), re.compile(pattern), guess)


def _is_no_name(value: str) -> bool:
    """As even a weak password is not."""
    return not PLAIN.fullmatch(value) or (value.isalpha() and _is_random(value))


def _is_random(value: str) -> bool:
    """Some stretch of it breaks into more pieces than a name with humps and numbers does."""
    stretches = ((len(part), len(PIECE.findall(part))) for part in re.split(r"[_./:@=|-]", value))
    return any(size >= 8 and (pieces >= 8 or size / pieces < 2.2) for size, pieces in stretches if pieces)


RULES = {
    "private-key": _rule(
        "private key",
        rf"{KEY_BEGINS}(?P<secret>(?:(?:\s|\\n)+(?:[\w-]+: \S+|[A-Za-z0-9+/=]{{16,}}))+(?:(?:\s|\\n)+[\w+/=]+)?)",
    ),
    "aws-access-key": _rule("akia|asia", r"\b(?P<secret>(?:AKIA|ASIA)(?![A-Z0-9]*EXAMPLE)[A-Z0-9]{16})\b"),
    "telegram-token": _rule(":aa", r"(?<!\d)(?P<secret>\d{8,10}:AA[\w-]{32,34})"),
    "url-password": _rule(
        "://",
        r"""://(?P<user>[^\s/:@"'\\]{0,100}):(?!(?P=user)@|\d+[/?]|(?:pass(?:word)?|pwd|secret|senha)@)"""
        r"""(?P<secret>[^\s"'\\,]{3,200})@(?=[\w\[])""",
        bool,
    ),
    "authorization": _rule("bearer|basic", r"\b(?i:bearer|basic)\s+(?P<secret>[\w.~+/-]{12,}=*)", _is_random),
    "assignment": _rule(f"{PASSWORD_CUES}|{KEY_CUES}", rf"(?i:{PASSWORD}|{KEY}){GETS}", _is_no_name),
    "variable": _rule(f"{PASSWORD_CUES}|{KEY_CUES}", rf"(?i:{PASSWORD}|{KEY})(?:_[^\W_]+){{1,2}}{GETS}", _is_random),
    "password": _rule(PASSWORD_CUES, rf"\b(?i:{PASSWORD}){IS} {VALUE}", _is_no_name),
    "sentence": _rule(f"{PASSWORD_CUES}|{KEY_CUES}", rf"\b(?i:{PASSWORD}|{KEY}){IS}? {VALUE}", _is_random),
    "option": _rule(" -u |--user", r"""\s(?:-u|--user) ["']?[\w.@-]+:(?P<secret>[^\s"'\\]{6,200})""", _is_random),
    "element": _rule("</", rf"<(?i:{PASSWORD}|{KEY})>(?P<secret>[^\s<\"\\]{{6,200}})</", _is_no_name),
}
STAND_IN = re.compile(
    r"^(\$[A-Za-z_]+$|[<{%\[(*/~])|\$[({]|{\w*}|{{|<\w+>|\.\.\.|://|(?i:xxx|\*\*\*|example|changeme|your[_-]|redacted|placeholder)"
)
CODE = re.compile(r"[$@^!]|([a-z_][\w.]*|[A-Z][A-Za-z_.]*)[(\[<{]")  # unless it is in quotes
# A name or an address, a number with its unit, a version or an algorithm.
PLAIN = re.compile(
    r"[^\W\d]+([./:|@-]+[^\W\d]+\d{0,3})*|(?!\d{6})[\d.,:_/-]+[A-Za-z-]*"
    r"|(?i:(sha|hs|rs|es|aes|base|utf|uuid|argon|pbkdf|ed|oauth|v)-?\d[\w.-]{0,12})"
)
PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[!#$%&*+?]")
# Every credential that the scanner knows has such a stretch. Most text has none, and needs no scanner.
RANDOM = re.compile(r"(?<![A-Za-z0-9])(?:(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{10}|(?=[a-z]*[A-Z])[A-Za-z]{20})")

_scanner = Sidecar("kb.sidecars.scanner", SCANNER_SECONDS)
_failed_at = float("-inf")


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
    """Never fails. While the scanner is down, every long random word counts."""
    global _failed_at
    if time.monotonic() - _failed_at > SCANNER_REST:
        try:
            return {secret.text for secret in find(text, guess=guess)}
        except SidecarError as error:
            logger.warning("The secret scanner failed: %s", error)
            _failed_at = time.monotonic()
    return {
        *(secret.text for secret in _by_own_rules(text, guess)),
        *filter(_is_random, re.findall(r"[\w-]{20,}", text)),
    }


def masked(text: str, values: Iterable[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        ordinary = len(value) < 6 or not _is_no_name(value)  # Such as `app`: it goes only as a URL's password.
        text = text.replace(f":{value}@", f":{MASK}@") if ordinary and len(value) < 16 else text.replace(value, MASK)
    return text


def _by_own_rules(text: str, guess: bool) -> Iterator[Secret]:
    lower = text.lower()
    for name, rule in RULES.items():
        if (guess or not rule.guess) and any(cue in lower for cue in rule.cues):
            for found in rule.pattern.finditer(text):
                value, quoted = found["secret"].strip(), text[found.start("secret") - 1] in "\"'"
                stands_in = STAND_IN.search(value) or (not quoted and CODE.match(value))
                if not rule.guess or (not stands_in and rule.guess(value)):
                    yield Secret(name, value)


def _is_sample(value: str, code: str) -> bool:
    """The password of a database on this machine or in a container, and the token that JWT's makers show."""
    return bool(re.search(rf":{re.escape(value)}@(127\.0\.0\.1|[\w-]+)(?![\w.-])", code)) or JWT_SAMPLE in value
