"""Storage for projects, their tasks and their status."""
