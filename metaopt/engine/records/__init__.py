"""What becomes of an evaluation: its cost, and its place in the incumbent, the Pareto front and the memory."""
