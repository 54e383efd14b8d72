"""Real processes under seeded faults, and what the people writing to them then saw."""
