"""Support rooms, what the operator knows of customers, and hand-over to staff."""
