"""Takes each protection out of a copy of the source, and sees that its test then fails."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.faults import ROOT, protections


def fails_without(protection, copy):
    file = copy / protection["file"]
    whole = file.read_text()
    file.write_text(whole.replace(protection["remove"], protection["instead"]))
    env = os.environ | dict.fromkeys(["PYTHONPATH", "DERA_TEST_SOURCE"], str(copy))
    try:
        argv = [sys.executable, "-m", "pytest", "-n0", "-xq", protection["test"]]
        done = subprocess.run(argv, cwd=copy, env=env, capture_output=True)
    finally:
        file.write_text(whole)
    return done.returncode == 1 and b"\nFAILED " in done.stdout


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="Only the rows, tests or files that hold these words.")
    words, unnoticed = parser.parse_args().words, 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copytree(ROOT, f"{folder}/dera", ignore=shutil.ignore_patterns(".*", "__pycache__")))
        (copy / ".tools").symlink_to(ROOT / ".tools")
        for protection in protections():
            if words in f"{protection['row']} {protection['test']} {protection['file']}":
                noticed = fails_without(protection, copy)
                unnoticed += not noticed
                print(f"{'noticed  ' if noticed else 'UNNOTICED'} {protection['row']}", flush=True)
    sys.exit(bool(unnoticed))


main()
