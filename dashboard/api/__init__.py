"""The REST API, for CI bots."""
