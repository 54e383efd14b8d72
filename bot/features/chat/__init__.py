"""The commands that control a conversation: help, new, stop and model."""
