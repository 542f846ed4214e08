"""Git, run with no hooks, on a clone of its own."""
