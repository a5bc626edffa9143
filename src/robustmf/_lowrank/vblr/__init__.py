"""Variational Bayesian low-rank estimation."""
