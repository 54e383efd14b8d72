"""Plays scenarios on the configured model, and judges by what was stored and sent."""
