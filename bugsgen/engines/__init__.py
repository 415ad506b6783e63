"""Running chains until they converge."""
