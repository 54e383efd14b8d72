"""Making a set-up and checking one, for `kithbot init` and `kithbot doctor`."""
