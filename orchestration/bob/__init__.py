"""What Bob, the orchestrator, shows of itself."""
