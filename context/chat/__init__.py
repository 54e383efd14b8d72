"""Conversations: turns, transcripts, stored prompts and the outbox."""
