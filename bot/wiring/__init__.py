"""Finds what this deployment runs with: its platforms and its installed plugins."""
