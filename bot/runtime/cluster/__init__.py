"""Many processes on one Postgres: who does what only one may, and how they reach each other."""
