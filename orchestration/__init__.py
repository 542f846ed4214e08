"""Doing the work: sessions, attempts, checkpoints, and the agents, git and processes behind them."""
