"""Joins two accounts into one person, and parts them again."""
