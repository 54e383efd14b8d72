"""What the bot does, built on `adapters` and `context`."""
