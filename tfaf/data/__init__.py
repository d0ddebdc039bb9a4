"""Finds, selects, encodes, aligns and batches the training pairs."""
