"""Reading and comparing text as people type it."""

import re
import unicodedata
from pathlib import Path

from sdd.errors import BadInput

MAX_BYTES = 10_000_000


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a file that a user handed over."""
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"This file is larger than {limit // 10**6} MB.", "Split it into smaller ones.", path)
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput("This file is not UTF-8 text.", "Save it as UTF-8.", path, line) from None
    except OSError as error:
        raise BadInput(f"This file cannot be read: {error.strerror}.", "Check the path.", path) from None


def fold(text: str) -> str:
    """Lower-case words without accents, marks or emoji, so that `**✅ Concluído**` equals `concluido`."""
    return " ".join(re.findall(r"[^\W_]+", unaccented(text).casefold()))


def unaccented(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def natural(name: str) -> list[str]:
    """A sort key by which `T2` comes before `T10`."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def printable(text: str) -> str:
    """Text as any database stores it: without NUL, and with a question mark for what is no character."""
    return text.encode(errors="replace").decode().replace("\0", "")
