"""Storage for hand-overs to staff, and for operators' notes on people."""
