"""An agent's knowledge base: documents that everyone who talks to it may be told about."""
