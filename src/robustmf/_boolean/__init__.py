"""Boolean factorization with row and column bias."""
