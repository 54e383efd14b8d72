"""Converts Markdown to styled text that any platform can show."""
