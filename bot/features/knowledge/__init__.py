"""Answers from an agent's documents: showing them, checking citations, and feedback."""
