"""Everything that the bot stores. Nothing here talks to a chat platform or calls a chat model."""
