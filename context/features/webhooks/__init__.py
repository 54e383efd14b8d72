"""Storage for webhooks."""
