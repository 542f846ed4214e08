"""Finding credentials in text. Nothing here uses the network: a finding is never tried against its service."""

import hashlib
import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from django.conf import settings

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# What the scanner reports only when the rest of the credential is beside it.
RULES = {
    "private-key": re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\n)+[A-Za-z0-9+/]{20,}"),
    "aws-access-key": re.compile(r"\b(AKIA|ASIA)(?![A-Z0-9]*EXAMPLE)[A-Z2-7]{16}\b"),
}


class Secret(NamedTuple):
    rule: str
    text: str

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:8]


def find(text: str) -> list[Secret]:
    if not text.strip():
        return []
    known = [Secret(found.rule_id.rpartition(".")[2], found.secret) for found in _scanner().scan(text) if found.visible]
    own = [Secret(name, found[0]) for name, rule in RULES.items() for found in rule.finditer(text)]
    return list(dict.fromkeys(known + own))


def scrub(text: str) -> str:
    for secret in find(text):
        text = text.replace(secret.text, "[secret]")
    return text


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner  # 50 MB, which an idle server does without.

    return Scanner(Rules(cache_dir=settings.DERA_HOME / "tools/secret-rules"))
