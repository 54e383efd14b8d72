"""What an operator uses: the command line, the console, setup and the HTTP server."""
