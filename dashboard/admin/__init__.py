"""The admin: where people decide, and manage projects, agents and access."""

from dashboard.admin import checkpoints, knowledge, records, setup

__all__ = ["checkpoints", "knowledge", "records", "setup"]
