"""The admin: where people decide, and manage projects, agents and access."""

from dashboard.admin import checkpoints, records, setup

__all__ = ["checkpoints", "records", "setup"]
