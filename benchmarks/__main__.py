import argparse
import os
import platform
from pathlib import Path

from benchmarks.bob import bob
from benchmarks.crew import crew
from benchmarks.doors import board, flood, sockets
from benchmarks.engine import commands, idle
from benchmarks.graphs import graphs
from benchmarks.handoffs import handoff, queue, task_start
from benchmarks.knowledge import recall, search
from benchmarks.peer import peer
from benchmarks.plans import plans
from benchmarks.survival import resume, soak
from benchmarks.wide import wide


def main() -> None:
    measures = {
        measure.__name__: measure
        for measure in (
            graphs,
            handoff,
            task_start,
            queue,
            idle,
            commands,
            bob,
            board,
            sockets,
            flood,
            plans,
            recall,
            search,
            resume,
            soak,
            crew,
            peer,
            wide,
        )
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--only", choices=measures)
    parser.add_argument("--graphs", type=Path, help='JSON: [{"name", "tasks": [{"id", "depends_on"}]}]')
    parser.add_argument("--plans", type=Path, help="A folder of FORMAT/NAME/ plans, each with an expected.json.")
    parser.add_argument("--kb-data", type=Path, help="A folder of retrieval sets.")
    parser.add_argument("--bernstein", type=Path, help="The bernstein program, in a virtual environment of its own.")
    parser.add_argument("--workload", action="append", help="For peer: chain, independent or a graph's name.")
    parser.add_argument("--sample", type=int, help="How many of those graphs to run. By default, all.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name, measure in measures.items():
        if arguments.only in {None, name}:
            measure(arguments)


main()
