"""From text to text: the translator, the graph behind it, and its exports."""
