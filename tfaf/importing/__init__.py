"""Turns a published T5 model into an ordinary run."""
