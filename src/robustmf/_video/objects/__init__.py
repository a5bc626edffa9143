"""Objects and their tracks, from masks alone."""
