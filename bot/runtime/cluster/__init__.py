"""Many workers on one Postgres: their leases, their shared queues, and their messages."""
