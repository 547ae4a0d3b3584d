"""Constraints: reading SciPy's forms, and meeting the linear ones."""
