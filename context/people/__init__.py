"""People, rooms and agents, and their options."""
