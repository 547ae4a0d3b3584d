"""Optimisation problems that are built on a table of projects."""
