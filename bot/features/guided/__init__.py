"""Guided mode, for a model too weak to choose tools: it fills in forms, and code acts."""
