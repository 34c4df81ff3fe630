"""Bayesian factorisation by Gibbs sampling."""
