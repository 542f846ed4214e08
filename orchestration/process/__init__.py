"""Processes that Dera owns: started confined, watched, and ended with all their descendants."""
