"""Scalar functions: random numbers, variates, losses and messages."""
