"""Probabilistic robust matrix factorization: EM under Laplace noise, whole or online."""
