"""Markdown context files: where they live, who may touch them, and their history."""
