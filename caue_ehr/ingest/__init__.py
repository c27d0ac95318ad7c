"""Reads the tables that users give, into rows."""
