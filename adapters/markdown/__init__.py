"""Markdown as styled text that any platform can show."""
