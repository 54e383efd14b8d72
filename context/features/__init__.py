"""Storage for the features that nothing else in this package depends on."""
