"""Writes a model as a SavedModel or for CTranslate2, and checks what was written."""
