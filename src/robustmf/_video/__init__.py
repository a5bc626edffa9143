"""Background and moving objects."""
