"""The named secrets that a run may use."""
