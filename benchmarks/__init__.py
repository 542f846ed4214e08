"""Measurements through the real stack. `uv run python -m benchmarks --help` lists them."""
