"""Each command's arguments and help. A command imports what it needs when it is called, so `dera --help` is quick."""
