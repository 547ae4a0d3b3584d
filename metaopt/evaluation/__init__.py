"""Calls of the user's code, here, compiled or on a pool, and the log of what they gave. Nothing here knows a run."""
