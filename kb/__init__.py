"""What the team knows, and what it must never keep or publish."""
