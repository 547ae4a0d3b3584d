"""The built-in optimisers, one to a file."""
