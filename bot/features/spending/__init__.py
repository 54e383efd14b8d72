"""Caps on what models may cost, and where it went."""
