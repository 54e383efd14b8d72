"""Storage for reminders and timed jobs."""
