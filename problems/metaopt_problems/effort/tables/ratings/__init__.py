"""COCOMO's drivers among the columns, and their ratings and multipliers."""
