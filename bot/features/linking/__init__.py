"""Linking a person's accounts, so that they share one memory."""
