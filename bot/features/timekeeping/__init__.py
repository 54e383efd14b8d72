"""Recovery from a wrong clock."""
