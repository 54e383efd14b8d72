"""Search as the bot uses it: by tool, by command, and unasked."""
