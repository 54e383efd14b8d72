"""Storage for recovering from a wrong clock."""
