"""The first meeting with a person."""
