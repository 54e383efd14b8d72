"""Storage for watches."""
