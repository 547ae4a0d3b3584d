"""Test functions with known optima."""
