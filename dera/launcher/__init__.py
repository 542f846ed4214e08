"""Starting, watching and stopping Redis, the web server and the worker."""
