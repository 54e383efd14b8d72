"""Guided mode: for a model too weak to choose tools, code asks small questions and acts."""
