"""Bob: from a request to an epic, its story cycle, and what he shows of himself."""
