"""Checks that run unasked. Code decides what is due, and only `notify` speaks."""
