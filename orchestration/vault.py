"""Secrets that Dera has to read again, such as a bot's token, are stored under the runtime root's vault key."""

import base64
import hashlib
from typing import TYPE_CHECKING

from django.conf import settings

from sdd.errors import BadInput

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def seal(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(sealed).decode()
    except InvalidToken:
        raise BadInput("This secret was stored under another DERA_VAULT_KEY.", "Enter it again.") from None


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # Most processes never need it.

    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(settings.VAULT_KEY.encode()).digest()))
