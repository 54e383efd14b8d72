"""Search: by tool, by command, and automatically for each message."""
