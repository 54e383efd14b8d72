"""Customer support: support rooms, notes on customers, and hand-overs to staff."""
