"""The stored corpus, and the rules for reading users' tables."""
