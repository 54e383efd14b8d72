"""Onboarding: how the bot and a new person introduce themselves."""
