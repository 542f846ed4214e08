"""What a person reads before deciding: diffs, transcripts, criteria and findings."""
