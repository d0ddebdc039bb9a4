"""The graph from text to text, and its export as a SavedModel."""
