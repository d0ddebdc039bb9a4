"""A run before it trains: its plan, its inputs, and how its folder begins or resumes."""
