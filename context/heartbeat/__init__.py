"""HEARTBEAT.md: what it asks for, and when each check last ran."""
