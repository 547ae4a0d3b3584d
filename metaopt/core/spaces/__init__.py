"""The search space: typed variables, and how a row of the unit cube becomes what a function takes."""
