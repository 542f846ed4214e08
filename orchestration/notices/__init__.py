"""Reaching a person who is not at the board."""
