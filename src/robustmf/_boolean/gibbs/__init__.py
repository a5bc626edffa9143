"""The Gibbs sampler, and the search over sets of patterns."""
