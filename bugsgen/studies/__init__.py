"""Simulated data, and experiments on them."""
