"""Ranks and significance tests on plain arrays of costs, where lower is better and infinity is a failure."""
