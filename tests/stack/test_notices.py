"""Reaching a person through Apprise and Telegram."""

import socket
import subprocess
from contextlib import suppress

from tests.support.bob import REQUEST, story
from tests.support.telegram import CHAT, TOKEN, Telegram
from tests.support.world import until


def add(world, name, secret, *args, expect=0):
    argv = world.argv(["notify", "add", name, *args])
    done = subprocess.run(argv, env=world.env, input=f"{secret}\n", capture_output=True, text=True)
    assert done.returncode == expect, done.stderr
    return done.stderr


def stored(world):
    found = b""
    # Backwards, so that SQLite's log is read before the database into which the last process to end moves it.
    for file in sorted([*world.root.glob("data/*"), *world.root.glob("logs/*")], reverse=True):
        with suppress(FileNotFoundError):
            found += file.read_bytes()
    return found


def test_apprise_hears_of_a_block_and_of_the_end_while_another_notifier_hangs(world):
    world.plan({"T1": ""})
    world.script({"develop": ["true"], "fix": ["true"]})
    assert "Apprise knows no such URL" in add(world, "bad", "nonsense", expect=2)
    with Telegram() as server, socket.create_server(("127.0.0.1", 0)) as silent:
        add(world, "silent", f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=300")
        add(world, "hook", f"json://user:hook-password@127.0.0.1:{server.server_port}/x/hook")
        world.run(expect=3)
        assert "T1 is still refused" in until(lambda: server.hooks)[0]["message"]
        world.dera("answer", "T1", "accept", expect=0)
        world.run()
        until(lambda: len(server.hooks) == 2)
    assert server.hooks[1]["title"] == "repo: Feature"
    assert server.hooks[1]["message"].splitlines() == ["Every task is done.", "Branch: dera/feature"]
    until(lambda: "could not be reached" in world.dera("notify", "list").stdout)
    assert b"hook-password" not in stored(world)


def test_one_telegram_chat_asks_and_answers_all_but_what_is_destructive(place):
    place.add_remote()
    place.planned([story("S1", title="<b>Tokens</b> " + "🙂" * 90)])
    (place.folder / "facts").write_text('{"text": "The invoice watcher needs a restart after each deploy."}\n')
    place.dera("kb", "add", place.folder / "facts", expect=0)
    with Telegram() as telegram:
        place.env["DERA_TELEGRAM_API"] = telegram.url
        add(place, "phone", TOKEN, "--chat", str(CHAT))
        place.serve()
        telegram.write("/new by a stranger", sender=7)
        telegram.write("/new in a group", chat={"id": -5, "type": "group"})
        telegram.write("/status")
        telegram.heard("No run is under way.")
        telegram.write("/kb what does the invoice watcher need after a deploy?")
        telegram.heard("needs a restart")

        telegram.floods_at = "cannot be undone"
        telegram.write(f"/new {REQUEST}")
        go = telegram.heard("The plan is ready")["buttons"]["go"]
        telegram.write(go, sender=7, chat={"id": CHAT, "type": "private"}, button=True)
        telegram.write(go, button=True)
        telegram.heard("Checkpoint 1: answered go.")
        assert telegram.heard("cannot be undone")["buttons"] == {}
        telegram.write("2 go", button=True)
        telegram.heard("Only a person can answer a destructive action")
        telegram.write(go, button=True)
        telegram.heard("already settled")
    assert place.rows("select text from orchestration_request") == [(REQUEST,)]
    assert place.rows("select kind, answer from orchestration_checkpoint") == [("plan", "go"), ("C005", "")]
    assert ({message["chat"] for message in telegram.sent}, len(telegram.acknowledged)) == ({CHAT}, 3)
    assert TOKEN.encode() not in stored(place)
