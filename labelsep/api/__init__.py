"""What Python users call and hold. The package exports these names, so import them from `labelsep` itself."""
