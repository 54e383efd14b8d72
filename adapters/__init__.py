"""Adapters for Slack, Telegram and the terminal: they receive events and send Markdown."""
