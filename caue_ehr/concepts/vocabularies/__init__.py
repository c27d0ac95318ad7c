"""Vocabularies: the built-in one, and readers of users' own."""
