"""The rows of a table as items of work: their states, their keys and their parents."""
