"""Builds the prompt for each request to the model."""
