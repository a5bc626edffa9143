"""Generators of data with a known answer."""
