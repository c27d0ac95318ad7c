"""The stored corpus and its reader."""
