"""What the bot does about the events that are not messages."""
