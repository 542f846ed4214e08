"""The runtime root's data as a whole: opening it, backing it up, restoring it and moving it."""
