"""Hand-overs to staff, and operators' notes on people."""
