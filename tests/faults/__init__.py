"""For each fault that Dera guards against: the code that does it, and a test that fails without that code."""

from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]


def protections():
    return [each for file in sorted(ROOT.glob("tests/faults/*.yaml")) for each in yaml.safe_load(file.read_text())]
