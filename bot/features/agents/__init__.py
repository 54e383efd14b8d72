"""Making agents, changing them, and choosing among them."""
