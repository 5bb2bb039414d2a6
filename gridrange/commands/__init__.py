"""One module a command: each defines `command`, a thin call of its workflow."""
