"""A model laid over its data, and the likelihood of the cells, for NumPy and JAX alike."""
