"""A `Model` in the dialect of another program, with its data and starting values."""
