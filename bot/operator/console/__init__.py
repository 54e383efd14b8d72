"""The web console: server-rendered pages on the bot's own HTTP server."""
