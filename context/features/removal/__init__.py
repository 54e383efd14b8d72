"""Removes people's words for good. `storage.scrub` then clears them from the database's files."""
