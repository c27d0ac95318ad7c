"""Synthetic patients, written as the tables of a real source."""
