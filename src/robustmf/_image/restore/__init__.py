"""Repair of one picture."""
