from apprise.plugins.custom_json import NotifyJSON

from orchestration.models import Notifier
from orchestration.notices import herald
from tests.support.telegram import Telegram


def test_a_message_is_cut_to_the_length_that_its_service_takes(monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 1024)
    with Telegram() as server:
        notifier = Notifier(name="hook", cursor=0)
        notifier.keep(f"json://127.0.0.1:{server.server_port}/x/hook")
        herald.send(notifier, "Title", "word " * 500)
    assert 1000 < len(server.hooks[0]["message"]) <= 1024
