"""Reads files, finds what must survive inside a line, and turns text into ids."""
