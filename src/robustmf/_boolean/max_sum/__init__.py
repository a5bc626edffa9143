"""BABF's message passing."""
