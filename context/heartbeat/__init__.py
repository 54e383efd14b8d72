"""Parses HEARTBEAT.md, and stores when each of its checks last ran."""
