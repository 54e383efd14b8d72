"""Daily notes, long-term memory, todos and conversation summaries."""
