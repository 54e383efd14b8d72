"""The adapter for chatting in a terminal."""
