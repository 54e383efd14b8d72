"""Storage for the configured MCP servers."""
