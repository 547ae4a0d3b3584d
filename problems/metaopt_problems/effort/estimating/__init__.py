"""Estimating new projects: what an estimate rests on, its range, and the reasons for it."""
