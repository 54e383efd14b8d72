"""The `kithbot` command."""
