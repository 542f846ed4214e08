"""A sample project, and the scripted agent that works on it."""
