"""Retrieval quality through `dera kb`, and the speed of search on 100,000 entries."""

import argparse
import json
import math
import statistics
import time
from pathlib import Path
from typing import Any

from benchmarks.doors import SEED, fetch_ms
from benchmarks.engine import new_world, timed
from tests.support.world import World

SETS = ["locomo", "cosqa", "faquad"]
ENTRIES = 100_000
Rows = list[dict[str, Any]]


def read(file: Path) -> Rows:
    return [json.loads(line) for line in file.read_text().split("\n") if line]


def kb(world: World, repo: Path, command: list[str], rows: Rows) -> str:
    (file := world.folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return world.dera("kb", *command, file, "--repo", repo, "--json", expect=0).stdout


def recall(arguments: argparse.Namespace) -> None:
    """Each set has corpus.jsonl and queries.jsonl. A question of another set counts as off topic."""
    if not arguments.kb_data:
        print("recall: pass --kb-data FOLDER")
        return
    sets = {f.name: (read(f / "corpus.jsonl"), read(f / "queries.jsonl")) for f in sorted(arguments.kb_data.iterdir())}
    for with_model in (True, False):
        with new_world() as world:
            if with_model:
                world.use_model()
            means = {name: _measure(world, name, sets) for name in sets}
        mean = statistics.mean(means[name] for name in SETS if name in means)
        print(f"{'hybrid' if with_model else 'keywords alone'}: mean recall@6 on {', '.join(SETS)}: {mean:.3f}")


def _measure(world: World, name: str, sets: dict[str, tuple[Rows, Rows]]) -> float:
    corpus, queries = sets[name]
    strangers = [query for other in sets if other != name for query in sets[other][1]]
    recalls, gains, kept, refused, refusals, spent = [], [], [], [], 0, 0.0
    groups = sorted({row.get("group", "") for row in corpus})
    for number, group in enumerate(groups):
        (repo := world.folder / f"{name}-{group}").mkdir()
        own, asked = ([row for row in rows if row.get("group", "") == group] for rows in (corpus, queries))
        started = time.monotonic()
        refusals += len(
            json.loads(kb(world, repo, ["add"], [{"text": r["text"], "ref": r["id"]} for r in own]))["refused"]
        )
        spent += time.monotonic() - started
        printed = kb(world, repo, ["search", "--limit=10", "--batch"], asked + strangers[number :: len(groups)])
        answers = [json.loads(line) for line in printed.splitlines()]
        for query, answer in zip(asked, answers, strict=False):
            right, relevant = [hit["ref"] in query["relevant"] for hit in answer["hits"]], len(query["relevant"])
            recalls.append(sum(right[:6]) / relevant)
            gains.append(_dcg(right) / _dcg([True] * min(relevant, 10)))
            kept.append(answer["sufficient"])
        refused += [not answer["sufficient"] for answer in answers[len(asked) :]]
    found, gain, keeps, refuses = (statistics.mean(map(float, each)) for each in (recalls, gains, kept, refused))
    print(
        f"  {name}: recall@6 {found:.3f}, nDCG@10 {gain:.3f}; sufficient keeps {keeps:.1%} and refuses {refuses:.1%}; "
        f"{refusals} of {len(corpus)} texts refused as secrets; {len(corpus) / spent:.0f} added a second"
    )
    return found


def _dcg(right: list[bool]) -> float:
    return sum(hit / math.log2(rank + 2) for rank, hit in enumerate(right))


def search(_: argparse.Namespace) -> None:
    with new_world() as world:
        started = time.monotonic()
        drawn = world.dera("manage", "shell", "-v0", "-c", f"{SEED}, texts; texts({ENTRIES})", expect=0).stdout
        kb(world, world.repo, ["add"], [{"text": line} for line in drawn.splitlines()])
        print(f"{ENTRIES:,} entries drawn and imported, without vectors: {time.monotonic() - started:.0f} s")
        world.use_model()
        print(world.dera("manage", "shell", "-v0", "-c", f"{SEED}, searches; searches()", expect=0).stdout.strip())
        print(f"dera kb search, from a cold start: {timed(world, 'kb', 'search', 'worda wordbc'):.1f} s")
        server = world.serve()
        token = {"Authorization": f"Bearer {world.dera('token', 'create', 'bench').stdout.strip()}"}
        for path in ("search/?project=1&q=worda+wordbc+wordcd", "health/?project=1", "?project=1", "5/related/"):
            print(f"/api/v1/kb/{path}: {fetch_ms(f'{server.url}/api/v1/kb/{path}', token):.0f} ms")
