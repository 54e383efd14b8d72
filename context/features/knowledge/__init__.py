"""An agent's knowledge base: documents that it may quote to anyone who talks to it."""
