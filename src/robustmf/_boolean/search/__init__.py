"""BooleanMF's search for the set of patterns."""
