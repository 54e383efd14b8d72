"""Watches: a room has the bot react to another app's posts."""
