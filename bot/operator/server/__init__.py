"""The HTTP server: health, webhooks, and whatever routes features add."""
