"""The state machine. Rows are the truth, and Celery chains carry the work."""
