"""Translates the text of a file and leaves the rest as it is. Each format has one module."""
