"""Checks of a set-up, for `kithbot doctor` and `kithbot init`. They change nothing."""
