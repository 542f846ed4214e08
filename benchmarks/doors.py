"""The board, the API and the stream, on 5,000 cards."""

import argparse
import asyncio
import json
import random
import re
import shutil
import statistics
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

from benchmarks.engine import new_world, random_graph, write_plan
from tests.stack.test_launcher import get
from tests.support.world import PLAN, QUIET_CHROMIUM, World, child, until

CARDS = 5000
SEED = f"import sys; sys.path.append({sys.path[0]!r}); from benchmarks.crowd import fill"


@contextmanager
def crowded() -> Iterator[tuple[World, Any, dict[str, str]]]:
    with new_world() as world:
        server = world.serve()
        world.dera("manage", "shell", "-c", f"{SEED}; fill({CARDS})", expect=0)
        cookies = get(server.link).headers.get_all("Set-Cookie")
        yield world, server, {"Cookie": "; ".join(cookie.partition(";")[0] for cookie in cookies)}


def fetch_ms(url: str, headers: dict[str, str], times: int = 15) -> float:
    def once() -> float:
        started = time.perf_counter()
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers)) as response:
            response.read()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(times))


def board(_: argparse.Namespace) -> None:
    with crowded() as (world, server, cookie), sync_playwright() as playwright:
        token = {"Authorization": f"Bearer {world.dera('token', 'create', 'bench').stdout.strip()}"}
        for path in ("api/v1/tasks/", "api/v1/events/", "api/bob/status", "api/v1/sessions/1/report/"):
            print(f"/{path}: {fetch_ms(f'{server.url}/{path}', token):.0f} ms")
        for path in ("", "?q=long+plan", "?task=100", "epics/1/", "inbox/", "admin/sdd/task/"):
            print(f"/{path}: {fetch_ms(f'{server.url}/{path}', cookie, 5):.0f} ms")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_CHROMIUM)
        loads = []
        for _ in range(5):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            pairs = (pair.split("=", 1) for pair in cookie["Cookie"].split("; "))
            page.context.add_cookies([{"name": name, "value": value, "url": server.url} for name, value in pairs])
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(server.url)
            page.wait_for_timeout(1000)
            loads.append(
                next(m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration")
            )
            drawn = page.locator(".card").count()
            assert drawn
            page.close()
        print(f"board of {CARDS} cards, {drawn} drawn: {statistics.median(loads):.2f} s of main-thread CPU")


def sockets(_: argparse.Namespace) -> None:
    """From a status change in the worker to each of 100 sockets, whose owners idle or also redraw as a browser does."""

    async def browse(url: str, cookie: dict[str, str], delays: list[float], redraws: bool) -> None:
        news, address = asyncio.Event(), url.removeprefix("http://")

        async def redraw() -> None:
            rest = 0.0
            while redraws and await news.wait():
                await asyncio.sleep(random.random() * rest)
                while news.is_set():
                    news.clear()
                    reader, writer = await asyncio.open_connection(*address.split(":"))
                    writer.write(f"GET / HTTP/1.0\r\nHost: {address}\r\nHX-Target: live\r\n".encode())
                    writer.write(f"Cookie: {cookie['Cookie']}\r\n\r\n".encode())
                    rest = int(re.findall(rb"Dera-Rest: (\d+)", await reader.read())[0]) / 1000
                    writer.close()
                    await asyncio.sleep(max(0.3, rest))

        async with connect(f"ws://{address}/stream", origin=url, additional_headers=cookie, proxy=None) as socket:
            drawing = asyncio.create_task(redraw())
            async for text in socket:
                event = json.loads(text)
                if event["type"] == "BobPhaseChange":
                    delays.append(time.time() - datetime.fromisoformat(event["timestamp"]).timestamp())
                    news.set()
                if event.get("kind") == "session" and event["status"] == "done":
                    break
            drawing.cancel()

    async def measure(world: World, url: str, cookie: dict[str, str], redraws: bool) -> list[float]:
        delays: list[float] = []
        browsers = asyncio.gather(*(browse(url, cookie, delays, redraws) for _ in range(100)))
        await asyncio.sleep(3)
        world.background("run", PLAN, "--fresh")
        await asyncio.wait_for(browsers, 180)
        return delays

    with crowded() as (world, server, cookie):
        write_plan(world, random_graph(8, seed=3))
        world.script(
            {
                "develop": ["sleep 2; echo '#' > work_$TASK.py"],
                "qa": [{"run": "sleep 1"}],
                "review": [{"run": "sleep 1"}],
            }
        )
        for redraws in (False, True):
            cuts = statistics.quantiles(asyncio.run(measure(world, server.url, cookie, redraws)), n=100)
            who = "100 sockets" + ", each redrawing the board" * redraws
            print(f"{who}: p50 {1000 * cuts[49]:.0f} ms, p95 {1000 * cuts[94]:.0f} ms")


def flood(_: argparse.Namespace) -> None:
    """An agent prints 100 MB while its transcript is being read."""
    lines = 100_000
    with crowded() as (world, server, cookie):
        world.dera("demo", "--json", expect=0)
        write_plan(world, {"T1": []})
        world.script({"develop": [f"""sleep 1; seq -f '%0999.0f' {lines}; echo '#' > a.py"""]})
        stack = [child(server, name) for name in ("dera.worker", "daphne", "-server")]
        get(f"{server.url}/?task=1&tab=transcript", cookie)
        peak = before = sum(process.memory_info().rss for process in stack)
        running = world.background("run", PLAN)
        until(world.calls)
        [(task,)] = world.rows("select max(id) from sdd_task")
        while running.poll() is None:
            get(f"{server.url}/?task={task}&tab=transcript", cookie | {"HX-Target": "panel-live"})
            peak = max(peak, sum(process.memory_info().rss for process in stack))
            time.sleep(0.05)
        kept = [int(line) for line in world.dera("logs", "T1").stdout.splitlines() if line.isdigit()]
        whole = kept == list(range(1, lines + 1))
        print(
            f"100 MB printed: {(peak - before) / 1e6:.0f} MB more memory; {len(kept):,} lines kept, in order: {whole}"
        )
