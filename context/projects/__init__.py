"""Projects, their tasks and their status."""
