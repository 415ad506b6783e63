"""Jinja templates that lay out generated code."""
