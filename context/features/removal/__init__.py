"""Removes words for good. `Database.scrub` then clears them from the bytes of the files."""
