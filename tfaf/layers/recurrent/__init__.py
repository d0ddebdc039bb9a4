"""The paper's network: stacked recurrent layers with one head of attention."""
