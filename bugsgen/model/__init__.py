"""What a model is: immutable descriptions that depend on nothing else in the package."""
