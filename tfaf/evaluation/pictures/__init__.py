"""Attention as heat maps and as a page."""
