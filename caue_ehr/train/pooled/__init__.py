"""Data for the default recipe."""
