"""Ranks, significance tests, ECDFs and effects of parameters: numbers only, for `reports` to show."""
