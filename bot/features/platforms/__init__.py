"""Handlers for platform events that are not messages."""
