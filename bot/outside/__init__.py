"""Tools that reach beyond the bot: the web and MCP servers."""
