"""The marginal engine: the persons are integrated out, and only the other parameters are sampled."""
