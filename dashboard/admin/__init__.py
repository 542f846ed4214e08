"""The admin: where people decide, and manage projects, agents and access."""

from dashboard.admin import checkpoints, knowledge, machines, notifiers, records, setup

__all__ = ["checkpoints", "knowledge", "machines", "notifiers", "records", "setup"]
