"""The settings that follow from the mode, and from the address at which people reach the server."""

from typing import Any
from urllib.parse import urlsplit

from sdd.errors import BadInput

WEEK = 7 * 24 * 3600


def origin(url: str) -> str:
    try:
        parts = urlsplit(url.strip().lower())
        usual = {"http": 80, "https": 443}[parts.scheme] == parts.port
        if parts.hostname and not (parts.path.strip("/") or parts.query or parts.username):
            return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual else parts.netloc}"
    except (KeyError, ValueError):
        pass
    raise BadInput(f"{url} is not an address that Dera can be served at.", "Give one like https://dera.example.com")


def behind_tls(public_url: str) -> dict[str, Any]:
    return {
        "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https"),
        "SECURE_SSL_REDIRECT": True,
        "SECURE_SSL_HOST": urlsplit(public_url).netloc,
        "SECURE_REDIRECT_EXEMPT": ["^healthz$", "^mcp$"],  # Probes and agents come from the same machine.
        "SECURE_HSTS_SECONDS": WEEK,
        "SECURE_HSTS_INCLUDE_SUBDOMAINS": True,
        "SECURE_HSTS_PRELOAD": True,
        "SESSION_COOKIE_SECURE": True,
        "CSRF_COOKIE_SECURE": True,
    }
