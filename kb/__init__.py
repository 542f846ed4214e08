"""What the team knows. Its place in the import order is fixed; it holds no code yet."""
