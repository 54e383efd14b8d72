"""Storage for conversations: turns, transcripts, stored prompt prefixes and the outbox."""
