"""Stored secrets, and the screening that keeps credentials out of text."""
