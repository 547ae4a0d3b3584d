"""Numerical methods that algorithms are built from: factorisations, quadratic programs, line searches and models."""
