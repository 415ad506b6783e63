"""The model language: a lark tree with positions, then a checked `Model`."""
