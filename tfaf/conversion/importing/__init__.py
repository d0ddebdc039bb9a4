"""Turns a published model into an ordinary run."""
