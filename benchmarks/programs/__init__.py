"""The measured programs. Each runs in its own process, and the peers in their own environment."""
