"""Translates a user's text: lines through an engine, and documents through lines."""
