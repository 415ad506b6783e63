"""The lark grammar of the model language."""
