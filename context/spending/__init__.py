"""Model usage, and the caps on it."""
