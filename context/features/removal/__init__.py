"""Removes people's words for good. `Database.scrub` then clears them from the database's files."""
