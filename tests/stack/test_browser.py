"""Chromium against the whole stack."""

import os
import re
from contextlib import contextmanager
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import TOOLS
from tests.support.bob import story
from tests.support.llama import Llama
from tests.support.plans import SPECKIT
from tests.support.world import PLAN, QUIET_CHROMIUM, UNITTEST, child, passing_test, until, write

MARKUP = "<img src=x onerror=alert(1)>"
REJECTED = {"verdict": "rejected", "findings": [{"severity": "critical", "title": f"Wrong total {MARKUP}"}]}
KNOWLEDGE_TABS = ["search", "entries", "graph", "health", "chat"]
KNOWLEDGE_ADMIN = ["entry", "entry/1/change", "skill", "skill/1/change", "proposal/1/change", "block/add", "query"]
SHOTS = count(1)
# The board redraws nothing while it takes itself for hidden. The admin fades in, and so does a change of scheme.
HOLD_STILL = """async () => {
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
    await document.fonts.ready;
    const fades = ({ playState, effect }) => playState === "running" && effect.getComputedTiming().endTime < Infinity;
    const moves = () => document.querySelector(".htmx-request") || document.getAnimations().some(fades);
    for (let still = 0; still < 3; still = moves() ? 0 : still + 1) await new Promise(requestAnimationFrame);
}"""
AUDIT = """async () => {
    const { violations, passes } = await axe.run({ resultTypes: ["violations"] });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    return [serious.map(({ id, nodes }) => [id, nodes[0].html]), passes.length];
}"""
RECORD_TOASTS = """() => {
    window.toasted = [];
    const toasts = document.getElementById("toasts");
    new MutationObserver(() => toasted.push(toasts.textContent.trim())).observe(toasts, { childList: true });
}"""
expect.set_options(timeout=30_000)


def hold(name):
    return f'until [ -e "$SHARED/{name}" ]; do sleep .05; done'


@pytest.fixture
def world(place):
    return place


@pytest.fixture
def server(world):
    return world.serve()


@pytest.fixture
def page(server, program):
    with opened(server, program) as page:
        yield page


@contextmanager
def opened(server, program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET_CHROMIUM)
        page, faults = browser.new_page(viewport={"width": 1440, "height": 900}, base_url=server.url), []
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.on("response", lambda response: response.status >= 500 and faults.append(response.url))
        page.goto(server.link)
        yield page
        assert faults == []


def examine(page, *paths):
    axe = TOOLS / "node_modules/axe-core/axe.min.js"
    if not axe.exists():
        pytest.skip("axe-core is not installed")
    for path in paths:
        for width, scheme in [(1440, "light"), (390, "dark")]:
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            if path:  # Else the page as it stands.
                page.goto(path)
            page.evaluate(HOLD_STILL)
            if folder := os.environ.get("DERA_TEST_SHOTS"):
                name = re.sub(r"[^a-z0-9]+", "-", page.url.split("/", 3)[3])[-40:]
                page.screenshot(path=f"{folder}/{next(SHOTS):03}-{name}-{width}.png", full_page=True)
            if not page.evaluate("'axe' in window"):
                page.evaluate(axe.read_text())
            serious, passed = page.evaluate(AUDIT)
            assert (path, width, serious) == (path, width, [])
            assert passed
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    page.evaluate("delete document.hidden")
    page.set_viewport_size({"width": 1440, "height": 900})


def follow(control):
    """Click what leads to another page. A click alone returns before that page's scripts have run."""
    with control.page.expect_navigation():
        control.click()


def add_project(page, folder):
    page.get_by_label("Repository folder").fill(str(folder))
    follow(page.get_by_role("button", name="Add"))


def card(page, column, key):
    return page.locator(f"#column-{column} .card", has=page.get_by_text(key, exact=True))


def test_from_an_empty_board_a_card_crosses_to_done(world, page):
    world.configure(checks={"test": f"[ ! -e a.py ] || {hold('check').replace('$SHARED', str(world.shared))}"})
    world.plan({"T1": "", "T2": "T1"})
    edit = f"echo '{MARKUP}'; {hold('develop')}; echo later; echo '#' > a.py"
    world.script({"T1 develop": [edit], "T1 qa": [{"run": hold("qa")}], "T1 review": [{"run": hold("review")}]})

    follow(page.get_by_role("link", name="Get started"))
    add_project(page, world.folder)
    expect(page.get_by_text("neither a git repository")).to_be_visible()
    add_project(page, world.repo)
    expect(page.get_by_label("Plan", exact=True)).to_have_value(PLAN)
    follow(page.get_by_role("button", name="Start"))

    expect(page.locator("body")).to_have_attribute("data-line", "socket")
    page.evaluate("window.neverReloaded = true")
    expect(card(page, "queued", "T2")).to_contain_text("after T1")
    card(page, "develop", "T1").click()
    page.get_by_role("link", name="Transcript").click()
    expect(page.locator(".talk")).to_contain_text(MARKUP)
    page.get_by_label("Message to the executor").fill("half typed")
    for phase in ("develop", "check", "qa", "review"):
        expect(card(page, phase, "T1")).to_have_count(1)
        (world.shared / phase).touch()
    expect(card(page, "done", "T1").locator(".gate.good")).to_have_count(3)
    expect(page.locator("#title-done")).to_have_text("Done 2")
    expect(page.locator(".talk").first).to_contain_text("later")
    expect(page.get_by_label("Message to the executor")).to_have_value("half typed")
    assert page.evaluate("window.neverReloaded")


def test_a_blocked_task_is_decided_in_the_admin_with_its_evidence(world, page):
    world.plan({"T1": ""})
    world.script({"qa": [REJECTED] * 4 + [{}]})
    commit = world.run(expect=3).checkpoints[0]["commit"]
    expect(page).to_have_title(re.compile(r"^\(1\) Board"))
    page.goto("/admin/orchestration/checkpoint/")
    follow(page.get_by_role("link", name="Retry"))
    for evidence in ("work_T1.py", f"Wrong total {MARKUP}", "Cost of the task"):
        expect(page.locator(".decide")).to_contain_text(evidence)
    page.get_by_label("Comment", exact=True).fill("Round half up.")
    follow(page.get_by_role("button", name="Answer"))
    expect(page.get_by_text("Checkpoint 1 is answered.")).to_be_visible()
    follow(page.get_by_role("link", name="Audit trail"))
    expect(page.locator("tbody").first).to_contain_text(
        re.compile(f"operator.*retry at checkpoint 1.*{commit[:12]}", re.DOTALL)
    )
    page.goto("/")
    expect(card(page, "done", "T1")).to_have_count(1)
    assert "Round half up." in world.calls("T1", "fix")[-1].prompt


def test_a_line_comment_is_a_correction_that_costs_none_of_the_three(world, page):
    world.write({"cart.py": "def total(items):\n    return sum(items)\n"})
    world.plan({"T1": ""})
    edit = write("cart.py", "def total(items):\n    return abs(sum(items))\n")
    world.script({"develop": [edit], "review": [{"run": hold("never")}, {}]})
    running = world.background("run", PLAN)
    card(page, "review", "T1").click()
    until(lambda: world.calls("T1", "review"))
    page.get_by_role("link", name="Diff").click()
    expect(page.locator(".add mark").first).to_have_text("abs(")
    page.locator(".add").get_by_role("button").click()
    page.keyboard.type("Keep the sign.")
    page.get_by_role("link", name="History").click()
    expect(page.locator("#held textarea")).to_have_value("Keep the sign.")
    page.reload()
    page.get_by_label("Message to the executor").fill("And add a test.")
    page.evaluate(RECORD_TOASTS)  # One is shown for 3 s, which a busy machine can miss.
    page.get_by_role("button", name="Send").click()
    until(lambda: "Sent to the executor of T1." in page.evaluate("toasted"))
    expect(page.locator(".draft")).to_have_count(0)

    assert running.wait(60) == 0
    assert world.roles("T1") == ["develop", "qa", "review", "fix", "qa", "review"]
    assert "And add a test.\n\ncart.py:2: return abs(sum(items))\nKeep the sign." in world.calls("T1", "fix")[0].prompt
    expect(card(page, "done", "T1")).to_contain_text("0/3")


def test_the_board_falls_back_without_the_socket_and_misses_nothing(world, server, page):
    world.plan({"T1": "", "T2": "T1", "T3": "T2"})
    world.script({f"T{n} develop": [f"{hold(n)}; echo '#' > {n}.py"] for n in (1, 2, 3)})
    running = world.background("run", PLAN)
    line = page.locator("body")
    expect(card(page, "develop", "T1")).to_have_count(1)
    page.evaluate(
        "window.heard = []; const original = receive; receive = (e) => (e.id && heard.push(e.id), original(e)); 0"
    )

    def cut(sockets, events):
        """The network refuses these from now on, and the open line breaks."""
        page.evaluate(
            """([sockets, events]) => {
                window.real ??= { WebSocket, EventSource };
                window.WebSocket = function (url) { return new real.WebSocket(sockets ? url + "refused" : url) };
                window.EventSource = function (url) { return new real.EventSource(events ? "/healthz" : url) };
            }""",
            [sockets, events],
        )
        child(server, "daphne").kill()

    for number, (sockets, events, name) in enumerate(
        [(True, False, "sse"), (True, True, "poll"), (False, False, "socket")], 1
    ):
        cut(sockets, events)
        (world.shared / str(number)).touch()
        expect(line).to_have_attribute("data-line", name)
        expect(card(page, "done", f"T{number}")).to_have_count(1)
    assert running.wait(60) == 0
    [(last,)] = world.rows("select max(id) from orchestration_event")
    until(lambda: last in page.evaluate("heard"))
    heard = page.evaluate("heard")  # The scribe and the clean-up may have added events since.
    assert heard == list(range(heard[0], heard[-1] + 1))


def test_dragging_and_the_keyboard_reorder_the_queue_and_nothing_else(world, page):
    world.configure(max_parallel=1)
    world.plan({f"T{n}": "" for n in range(1, 5)})
    world.script({"T1 develop": [f"{hold('go')}; echo '#' > a.py"]})
    running = world.background("run", PLAN)
    queue = page.locator("#column-queued .key")
    expect(page.locator(".agents")).to_contain_text("T1")  # From here on no card moves by itself.
    expect(queue).to_have_text(["T2", "T3", "T4"])
    card(page, "queued", "T2").drag_to(page.locator("#column-done"))
    card(page, "queued", "T4").drag_to(card(page, "queued", "T2"), target_position={"x": 40, "y": 4})
    expect(queue).to_have_text(["T4", "T2", "T3"])
    expect(page.locator("#title-done")).to_have_text("Done 0")

    card(page, "queued", "T2").get_by_role("link").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Alt+ArrowUp")
    expect(queue).to_have_text(["T4", "T3", "T2"])
    page.keyboard.press("Enter")
    expect(page.locator("#panel-title")).to_have_text("Tarefa T3")
    page.get_by_role("button", name="Move to the front").click()
    expect(queue).to_have_text(["T3", "T4", "T2"])
    page.keyboard.press("Escape")
    expect(page.locator(".panel")).to_have_count(0)
    page.keyboard.press("/")
    page.keyboard.type("t4")
    expect(queue).to_have_text(["T4"])
    expect(page).to_have_url(re.compile(r"\?q=t4$"))
    (world.shared / "go").touch()
    assert running.wait(60) == 0
    assert [call.task for call in world.calls(role="develop")] == ["T1", "T3", "T4", "T2"]


def test_a_reply_that_comes_late_undoes_no_drag_and_no_tab_and_hides_no_news(world, page):
    world.configure(max_parallel=1)
    world.plan({"T1": "", "T2": "", "T3": ""})
    world.script({"T1 develop": [hold("never")]})
    world.background("run", PLAN)
    expect(page.locator(".agents")).to_contain_text("T1")
    late, held = set(), []

    def pass_or_hold(route):
        if route.request.headers.get("hx-target") in late:
            late.clear()
            held.append((route, route.fetch()))
        else:
            route.continue_()

    def delay(target, cause):
        """The server has answered, and the browser has not heard yet."""
        late.add(target)
        cause()
        until(lambda: page.evaluate("true") and held)  # Playwright calls the handler only from within a call.

    def deliver():
        route, response = held.pop()
        route.fulfill(response=response)
        page.evaluate(HOLD_STILL)
        page.evaluate("delete document.hidden")

    page.route(re.compile(r"/(\?.*)?$"), pass_or_hold)
    delay("live", lambda: page.evaluate("refreshPage()"))
    card(page, "queued", "T3").hover()
    page.mouse.down()
    for y in (8, 4):  # The second move is the first that counts as being over it.
        card(page, "queued", "T2").hover(position={"x": 40, "y": y})
    deliver()
    page.mouse.up()
    expect(page.locator("#column-queued .key")).to_have_text(["T3", "T2"])

    delay("panel", card(page, "queued", "T2").click)
    page.evaluate("htmx.ajax('POST', '/tasks/2/pause', '#toasts')")
    expect(card(page, "queued", "T2")).to_contain_text("paused")
    deliver()
    expect(page.locator("#panel-head .pill")).to_have_text("Paused")

    delay("panel-live", lambda: page.evaluate("refreshPanel()"))
    page.evaluate("history.pushState(null, '', '?task=2&tab=history')")  # As a link in the panel does.
    deliver()
    expect(page.locator("#tab-history")).to_be_visible()


def test_pause_resume_cancel_and_retry_keep_the_work(world, page):
    world.plan({"T1": "", "T2": "T1"})
    world.script(
        {"T1 develop": [f"echo '# edit' >> a.py; touch \"$SHARED/edits-$(wc -l < a.py | tr -d ' ')\"; {hold('go')}"]}
    )
    world.background("run", PLAN)
    page.on("dialog", lambda dialog: dialog.accept())
    card(page, "develop", "T1").click()
    panel, status = page.locator(".panel"), page.locator("#panel-head .pill")
    for number, (stop, stopped, go) in enumerate([("Pause", "Paused", "Resume"), ("Cancel", "Cancelled", "Retry")], 1):
        until((world.shared / f"edits-{number}").exists)
        panel.get_by_role("button", name=stop).click()
        expect(status).to_have_text(stopped)
        expect(panel).to_contain_text("Its work is kept as commit")
        until(lambda: world.rows("select status from orchestration_session") != [("running",)])
        panel.get_by_role("button", name=go).click()
        expect(status).to_have_text("Running")
    (world.shared / "go").touch()
    expect(page.locator("#title-done")).to_have_text("Done 2")
    assert world.git("show", f"{world.run().branch}:a.py").count("# edit") == 3


def test_every_page_fits_and_has_no_serious_accessibility_fault(world, page):
    examine(page, "/", "/start/", "/?task=1")
    world.plan({"T1": "", "T2": "T1", "T3": "", "T4": ""}, completion=["Tudo"])
    world.script({"T1 qa": [REJECTED], "T4 qa": [{"run": hold("never")}]})
    world.background("run", PLAN)
    until(lambda: world.rows("select 1 from orchestration_checkpoint"))
    examine(page, "/", "/inbox/", "/start/", "/epics/1/", "/epics/1/?report", "/api/docs/")
    examine(page, *(f"/?task=1&tab={tab}" for tab in ("overview", "transcript", "diff", "checks", "history")))
    examine(
        page,
        *(
            f"/admin/{path}/"
            for path in ("orchestration/checkpoint", "orchestration/checkpoint/1/change", "dashboard/token/add")
        ),
    )
    page.goto("/")
    follow(page.get_by_role("button", name="PT"))
    expect(page.locator("#alert")).to_contain_text("T1 continua recusada (QA) depois de 3 correções.")
    examine(page, "/", "/?task=1")


def test_a_request_goes_from_the_board_through_the_wizard_and_an_edited_plan_to_done(place, page):
    settings = place.repo / ".dera-core/project-config.yaml"
    (place.root / "user-config.yaml").write_text(settings.read_text().replace("checks:", "linters:"))
    settings.unlink()
    place.planned([story("S1", description=MARKUP), story("S2", ["S1"], type="ui")])

    page.goto("/start/")
    add_project(page, place.repo)
    expect(page.get_by_label("Plan", exact=True)).to_be_visible()
    page.goto("/")
    page.get_by_role("textbox", name="New request").fill("add refresh tokens")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Set up repo")).to_be_visible()
    examine(page, page.url)
    page.get_by_label("checks.test").fill(UNITTEST)
    page.get_by_label("setup").fill("true")
    follow(page.get_by_role("button", name="Save"))
    expect(page.get_by_label("What would you like done?")).to_have_value("add refresh tokens")
    follow(page.get_by_role("button", name="Ask Bob"))

    follow(page.locator("#alert").get_by_role("link", name="Decide"))
    expect(page.locator("article")).to_contain_text(MARKUP)
    plan = page.url
    examine(page, "/request/", f"{plan}?edit", plan)
    follow(page.get_by_role("link", name="Edit"))
    editor = page.get_by_role("textbox", name="S1.story.md")
    typed = editor.input_value().replace("depends_on: []", "depends_on: [S2]").replace("works.", "sings.")
    editor.fill(typed)
    follow(page.get_by_role("button", name="Save"))
    expect(page.get_by_role("alert")).to_contain_text("cycle")
    expect(editor).to_have_value(typed)
    editor.fill(typed.replace("[S2]", "[]"))
    follow(page.get_by_role("button", name="Save"))
    page.get_by_role("radio", name="Approve the plan").check()
    page.get_by_role("button", name="Answer").click()
    expect(page.locator("#standing")).to_be_visible()

    page.goto("/")
    expect(page.locator("#alert")).to_contain_text("S1 (Story S1) is finished")
    expect(card(page, "queued", "S2")).to_contain_text("waits for its story's turn")
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_role("button", name="Explain")).to_have_attribute("aria-pressed", "true")
    examine(page, "/", "/epics/1/", "/admin/orchestration/checkpoint/3/change/", "/inbox/")
    for done in ("1 of 2", "2 of 2"):
        question = page.locator(".question", has_text=done)
        question.get_by_role("radio").first.check()
        question.get_by_role("button", name="Answer").click()
    until(lambda: place.rows("select status from orchestration_session") == [("done",)])
    assert place.calls("S1", "qa")[0].criteria[0]["text"] == "S1 sings."
    assert UNITTEST in settings.read_text()


def test_knowledge_is_added_found_asked_about_and_curated(world, program):
    fact = f"The watcher in watch.py is debounced by 400 ms. {MARKUP}"
    world.plan({"T1": "", "T2": "T1"}, extra={"T2": "## 2. Objetivo\nChange how the watcher is debounced.\n"})
    marks = f"[[REMEMBER type=fix: {fact}]] [[KB-BLOCK stack]]Django and Valkey[[/KB-BLOCK]]"
    world.script({"T1 develop": [f"echo '#' > watch.py; echo '{marks}'"]})
    world.run()
    skill = {"name": "Debounce", "role": "dev", "trigger": "A watcher", "summary": "Wait.", "instructions": "1. Wait."}
    answers = [{"answer": "By 400 ms.", "sources": [1]}, {"obsolete": [2], "gaps": ["Billing"]}, {"skills": [skill]}]
    with Llama(*answers) as llama:
        world.env["LLAMACPP_URL"] = llama.url
        with opened(world.serve(), program) as page:
            page.goto("/?task=2")
            expect(page.locator(".panel")).to_contain_text(re.compile("were given.*debounced by 400", re.DOTALL))
            examine(page, "/?task=2")
            follow(page.get_by_role("link", name="Knowledge", exact=True))
            follow(page.get_by_role("link", name="Entries"))
            for text in ("Invoices round half up.", "Refunds round down.", "We deploy on Fridays."):
                page.get_by_label("Something to remember").fill(text)
                page.get_by_label("type", exact=True).select_option("decision")
                follow(page.get_by_role("button", name="Add"))
            follow(page.get_by_role("link", name="Chat"))
            for said, reply in [
                ("How is the watcher debounced?", "By 400 ms."),
                ("/curate", "Billing"),
                ("/skills", "proposed: 1"),
                ("status", "active"),
            ]:
                page.get_by_label("Message").fill(said)
                follow(page.get_by_role("button", name="Send"))
                expect(page.locator("main")).to_contain_text(reply)
            examine(page, *(f"/knowledge/?project=1&q=watcher&entry=1&tab={tab}" for tab in KNOWLEDGE_TABS))
            examine(page, *(f"/admin/kb/{path}/" for path in KNOWLEDGE_ADMIN))
            page.goto("/admin/kb/skill/1/change/")
            follow(page.get_by_role("button", name="Approve"))
            expect(page.get_by_text("debounce: dera/skills")).to_be_visible()
            page.goto("/knowledge/?project=1&tab=health")
            follow(page.get_by_role("button", name="Undo"))
            expect(page.get_by_text("Entries put back: 1.")).to_be_visible()


def test_a_plan_is_previewed_before_anything_starts_and_run_with_look_ahead(world, page):
    world.write({"specs/shelf/tasks.md": f"{SPECKIT}- [ ] Some day\n- [ ] T009 Manually test {MARKUP}\n"})
    world.commit()
    world.script({"T001-T003 qa": [{"run": hold("go")}], "T004-T005a qa": [{"run": hold("go")}]})
    page.goto("/start/")
    add_project(page, world.repo)
    page.get_by_label("Look ahead").check()
    follow(page.get_by_role("button", name="Preview"))
    for said in ("T004, T005", "have no id", "assuming $0.50", MARKUP):
        expect(page.locator("#preview")).to_contain_text(said)
    expect(page.locator("#preview .node")).to_have_count(6)
    assert world.rows("select count(*) from orchestration_session") == [(0,)]
    examine(page, "")
    follow(page.get_by_role("button", name="Start"))

    expect(card(page, "qa", "T004-T005a")).to_contain_text("ahead of T001-T003")
    examine(page, "")
    (world.shared / "go").touch()
    expect(card(page, "done", "T004-T005a")).not_to_contain_text("ahead of")
    follow(page.locator(".run .name"))
    follow(page.get_by_role("link", name="Report"))
    expect(page.locator("h2:text('Look-ahead') + ul")).to_contain_text("task(s) began early")


def test_a_team_server_from_its_first_account_to_a_notification(world, program):
    server = world.serve("--auth")
    with opened(server, program) as page:
        examine(page, "")
        page.get_by_label("E-mail").fill("owner@example.com")
        for label in ("Password:", "The password again"):
            page.get_by_label(label).fill("a long pass phrase")
        follow(page.get_by_role("button", name="Make the account"))
        expect(page).to_have_title(re.compile("^Board"))

        page.goto("/admin/orchestration/notifier/add/")
        page.get_by_label("Name").fill("team")
        page.get_by_label("Apprise URL").fill("nonsense")
        follow(page.get_by_role("button", name="Save", exact=True))
        expect(page.get_by_text("Apprise knows no such URL")).to_be_visible()
        examine(page, "/admin/orchestration/notifier/add/", "/admin/orchestration/worker/", "/admin/auth/user/add/")

        # Out of sight, and with a recorder in place of the desktop.
        page.add_init_script("""document.hasFocus = () => false; window.shown = [];
            window.Notification = class {
              static permission = "default";
              static async requestPermission() { this.permission = "granted"; }
              constructor(title, { body }) { shown.push(body); }
            }""")
        page.goto("/")
        page.get_by_role("button", name="Notify me").click()
        world.plan({"T1": "", "T2": ""})
        world.script({"T2 develop": ["rm test_base.py; " + write("test_other.py", passing_test(name="test_other"))]})
        world.run(expect=3)
        until(lambda: page.evaluate("shown"))
        examine(page, "/inbox/")
        page.goto("/")
        page.evaluate("Notification.requestPermission()")
        world.dera("answer", "T2", "go", expect=0)
        until(lambda: "Every task is done." in page.evaluate("shown"))

        page.goto("about:blank")  # A live page that loses its login leaves by itself, which would cut `goto` short.
        page.context.clear_cookies()
        examine(page, "/admin/login/")
        expect(page.get_by_label("E-mail")).to_be_visible()
