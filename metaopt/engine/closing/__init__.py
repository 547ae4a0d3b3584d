"""What follows the search: judging a noisy answer, and the standard errors of a fit."""
