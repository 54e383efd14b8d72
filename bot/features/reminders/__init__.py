"""Reminders and timed jobs: things due at an exact time."""
