"""Faulty cells in a table."""
