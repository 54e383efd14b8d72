"""Checks, approves and runs the model's tool calls."""
