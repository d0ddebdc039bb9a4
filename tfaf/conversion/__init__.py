"""Brings published models in, and writes models out for serving."""
