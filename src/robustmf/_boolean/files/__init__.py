"""Files of ones and zeros: wide tables, lists of pairs, baskets and sparse matrices."""
