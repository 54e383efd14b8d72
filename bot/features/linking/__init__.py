"""One person with several accounts."""
