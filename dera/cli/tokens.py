"""What the commands of `dera token` do and print."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.utils import timezone

from dashboard.models import Token
from dera.terminal import put, say
from sdd.errors import BadInput
from sdd.text import printable


def create(name: str, scopes: list[str], days: int) -> None:
    token = Token(name=printable(name).strip(), expires_at=timezone.now() + timedelta(days=days))
    token.scopes = [part.strip() for scope in scopes for part in scope.split(",")] or token.scopes
    secret = token.new_secret()
    try:
        token.full_clean()
    except ValidationError as error:
        field, messages = next(iter(error.message_dict.items()))
        raise BadInput(f"{field}: {messages[0]}", "`dera token create --help` has the form.") from None
    token.save()
    put(secret)
    say(f"It can {' and '.join(token.scopes)} until {token.expires_at:%Y-%m-%d}, and is not shown again.")


def show() -> None:
    tokens = Token.objects.order_by("pk")
    if not tokens:
        say("There are no tokens. `dera token create NAME` makes one.")
    for token in tokens:
        put(f"{token.name}  {token.hint}…  {','.join(token.scopes)}  {token.state}, until {token.expires_at:%Y-%m-%d}")


def revoke(name: str) -> None:
    if not Token.objects.filter(name=name, revoked_at=None).update(revoked_at=timezone.now()):
        raise BadInput(f"No token named {name} is in force.", "`dera token list` shows them.")
    say(f"{name} is revoked.")
