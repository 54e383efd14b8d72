"""Creating agents, changing them, and choosing among them."""
