"""A run as arrays and tables."""
