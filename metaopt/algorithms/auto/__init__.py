"""The default algorithm, a portfolio of the others."""
