"""The same engine on a Postgres and a Redis that the user runs."""

import json
import random

import pytest

from tests.support.world import PLAN


@pytest.mark.long
def test_two_runs_at_once_on_the_users_postgres_and_redis(world, shared_servers):
    world.env |= shared_servers
    world.plan({f"T{n}": "" for n in range(1, 7)} | {"T7": "T1-T6"})
    world.script({"T3 qa": [{"verdict": "rejected", "summary": "a\0b"}, {}]})
    demo = world.background("demo", "--json")
    run = world.run(plan=PLAN)
    assert demo.wait(120) == 0, demo.output()
    assert (run.status, run.tasks["T3"]["corrections"]) == ("done", 1)
    assert len(world.git("rev-list", f"main..{run.branch}").split()) == 7
    assert not (world.root / "data/dera.sqlite3").exists()
    assert "deadlock" not in world.logs()


def test_sqlite_and_postgres_rank_alike(world, shared_servers):
    draw = random.Random(5)
    vocabulary = "invoice watcher migração redis retry token deploy cache rounding teste fila Ünïcode".split()  # noqa: SIM905
    for name, count in (("entries", 300), ("questions", 30)):
        texts = (" ".join(draw.choices(vocabulary, k=draw.randint(2, 9))) for _ in range(count))
        (world.folder / name).write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    world.use_model()

    def ranked():
        world.dera("kb", "add", world.folder / "entries", expect=0)
        return world.dera("kb", "search", "--batch", world.folder / "questions", "--json", expect=0).stdout

    on_sqlite = ranked()
    world.env |= shared_servers
    assert ranked() == on_sqlite
    assert {(len(each["hits"]), each["mode"]) for each in map(json.loads, on_sqlite.splitlines())} == {(6, "hybrid")}
