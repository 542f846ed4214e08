"""`dera notify`."""

import getpass
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from dera.cli.options import open_database
from dera.terminal import put, say
from sdd.errors import BadInput

if TYPE_CHECKING:
    from orchestration.models import Notifier

app = typer.Typer(help="Be told of checkpoints and finished runs.", rich_markup_mode=None, no_args_is_help=True)


@app.command()
def add(
    name: Annotated[str, Argument(help="Your own name for it.")],
    chat: Annotated[int | None, Option(help="For Telegram: your private chat's id.", metavar="ID")] = None,
) -> None:
    """Add a notifier. Its Apprise URL, or with --chat its bot token, is read from standard input."""
    open_database()
    from django.core.exceptions import ValidationError

    from orchestration.models import Notifier

    wanted = "The bot's token: " if chat else "The Apprise URL: "
    notifier = Notifier(name=name, chat=chat)
    try:
        notifier.keep(getpass.getpass(wanted) if sys.stdin.isatty() else sys.stdin.readline())
        notifier.full_clean()
    except ValidationError as error:
        raise BadInput(error.messages[0], "docs/notifications.md has the forms.") from None
    notifier.save()
    say(f"Added. `dera notify test {name}` sends it a message.")


@app.command("list")
def show() -> None:
    """List the notifiers, without their secrets."""
    open_database()
    from orchestration.models import Notifier

    notifiers = Notifier.objects.order_by("pk")
    if not notifiers:
        say("There are no notifiers. `dera notify add NAME` adds one.")
    for notifier in notifiers:
        put(f"{notifier.name}  {notifier.service}  {notifier.last_error or 'ok'}")


@app.command()
def test(name: str) -> None:
    """Send a notifier a message now."""
    notifier = _named(name)
    from orchestration.notices import herald

    try:
        herald.send(notifier, "Dera", "This is a test.")
    except herald.Undelivered as reason:
        raise BadInput(reason.args[0], "Check its address or token, and add it again.") from None
    say("Sent.")


@app.command()
def remove(name: str) -> None:
    """Remove a notifier, and its secret."""
    _named(name).delete()
    say(f"{name} is removed.")


def _named(name: str) -> "Notifier":
    open_database()
    from orchestration.models import Notifier

    if notifier := Notifier.objects.filter(name=name).first():
        return notifier
    raise BadInput(f"There is no notifier named {name}.", "`dera notify list` shows them.")
