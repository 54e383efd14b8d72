"""Slack, Telegram and the terminal: typed events in, Markdown out."""
