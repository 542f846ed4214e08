"""Doors over HTTP. No domain state lives here."""
