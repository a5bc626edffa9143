"""The compiled work on one tile."""
