"""Converts documents in child processes, so that no file can exhaust or hold up the bot."""
