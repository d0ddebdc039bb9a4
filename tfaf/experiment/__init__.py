"""A study: ways to train against a control, over several seeds, and its report."""
