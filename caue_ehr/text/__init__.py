"""Cleaning, tokens, sentences and sections."""
