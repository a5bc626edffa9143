"""Repair of one picture, and separation of aligned pictures."""
