"""Bayesian robust PCA with beta-Bernoulli switches."""
