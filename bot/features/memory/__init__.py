"""Notes and long-term memory."""
