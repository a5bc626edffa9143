"""Bayesian robust matrix factorization, with and without its Markov field."""
