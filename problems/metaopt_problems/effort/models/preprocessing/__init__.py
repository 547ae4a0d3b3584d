"""From a table of projects to the numbers that a learner takes."""
