"""One run: its loop and stages, ask and tell, and the calls of the user's function."""
