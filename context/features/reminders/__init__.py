"""Reminders and timed jobs."""
