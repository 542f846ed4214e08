"""Answering a checkpoint as a person does: in a browser, and at a terminal."""

import os
import pty
import re
import select
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

from tests.support.world import PLAN, until

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def block(world):
    world.plan({"T1": "", "T2": "T1"})
    finding = {"severity": "critical", "title": "Wrong <b>total</b>"}
    world.script({"T1 qa": [{"verdict": "rejected", "findings": [finding]}] * 4 + [{}]})


def test_a_blocked_task_is_retried_from_the_admin(world, program):
    block(world)
    server = world.serve()
    world.run(expect=3)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET).new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.link)
        page.get_by_role("link", name="Checkpoint 1: Blocked task").click()
        expect(page.get_by_text("[critical] Wrong <b>total</b>")).to_be_visible()
        page.get_by_text("Retry", exact=True).click()
        page.locator("textarea[name=comment]").fill("Round half up.")
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_text("Checkpoint 1: answered retry.")).to_be_visible()
    assert all(url.startswith(server.url) for url in asked)
    until(lambda: world.rows("select status from orchestration_session") == [("done",)])
    assert "Round half up." in world.calls("T1", "fix")[-1].prompt
    assert world.rows("select answered_by from orchestration_checkpoint") == [("operator",)]


def test_in_a_terminal_a_run_shows_its_panel_and_waits_for_the_answer(world):
    block(world)
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "dera", "run", PLAN]
    env = world.env | {"TERM": "xterm", "COLUMNS": "120"}
    world.started.append(subprocess.Popen(argv, cwd=world.repo, env=env, stdin=theirs, stdout=theirs, stderr=theirs))
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text.encode() in screen

    until(lambda: shows("then any comment:"))
    assert shows("Tarefa T2")
    assert re.search(rb"http://127\.0\.0\.1:\d+/sign-in/", screen)
    os.write(ours, b"land it\n")
    until(lambda: shows("takes one of"))
    os.write(ours, b"retry Round half up.\n")
    until(lambda: shows("git merge dera/feature"))
    assert world.started[0].wait(30) == 0
    assert "Round half up." in world.calls("T1", "fix")[-1].prompt
    os.close(ours)
    os.close(theirs)
