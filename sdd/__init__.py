"""The work, and what counts as done. Nothing here starts a process."""
