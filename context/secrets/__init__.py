"""Stored secrets, and the screen that keeps credentials out of text."""
