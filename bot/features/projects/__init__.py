"""Projects and their sub-agents."""
