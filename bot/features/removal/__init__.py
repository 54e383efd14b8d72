"""Forgetting, erasure and retention."""
