"""Scores, pictures of attention, and the experiment with its report."""
