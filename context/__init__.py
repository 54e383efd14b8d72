"""Everything the bot remembers. Nothing here knows a platform or calls a chat model."""
