"""The paper's study: methods by values of k by seeds, and its report."""
