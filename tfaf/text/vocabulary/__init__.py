"""Between text and ids: vocabularies, how they are built, and their tokenizers in the graph."""
