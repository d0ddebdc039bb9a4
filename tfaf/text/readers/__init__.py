"""Reads files as people save them: lines, tables, translation memories and word links."""
