"""Threads, processes and Dask, for evaluations and for whole runs."""
