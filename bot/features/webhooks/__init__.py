"""Webhooks: an event from outside starts a job with the operator's prompt."""
