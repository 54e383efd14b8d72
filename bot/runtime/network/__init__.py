"""Outgoing HTTP requests, kept away from private addresses."""
