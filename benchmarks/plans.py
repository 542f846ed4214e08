"""`dera plan`, on public plans and as a plan grows."""

import argparse
import statistics

from benchmarks.engine import new_world, timed


def plans(arguments: argparse.Namespace) -> None:
    with new_world() as world:

        def seconds(*args: object) -> float:
            return statistics.median(timed(world, *args) for _ in range(3))

        print(f"dera --help: {seconds('--help'):.2f} s")
        folders = sorted(arguments.plans.resolve().glob("*/*/expected.json")) if arguments.plans else []
        readable = [file.parent for file in folders if world.dera("plan", file.parent).returncode == 0]
        if times := {folder.name: seconds("plan", folder) for folder in readable}:
            slowest = max(times, key=times.__getitem__)
            print(f"{len(times)} of {len(folders)} plans: median {statistics.median(times.values()):.2f} s, ", end="")
            print(f"slowest {times[slowest]:.2f} s ({slowest})")
        for count in (50, 500, 2500, 5000):
            heading = "## Phase {0}: User Story {0}\n".format
            lines = (
                heading(n // 20) * (n % 20 == 0)
                + f"- [ ] T{n:04} {'[P] ' * (n % 5 > 0)}Write part {n} in `src/p{n}.py`\n"
                for n in range(count)
            )
            world.write({"tasks.md": "".join(lines)})
            print(f"{count} steps: {seconds('plan', 'tasks.md'):.2f} s")
