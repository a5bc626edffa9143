"""DECOLOR: contiguous outliers in a low-rank matrix."""
