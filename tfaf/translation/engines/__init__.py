"""Runs a model on one batch of text, in our own graph or in CTranslate2."""
