"""Storage for people, rooms and agents, with their options and state."""
