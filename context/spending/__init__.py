"""Records of model usage, and the caps on it."""
