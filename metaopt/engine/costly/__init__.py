"""For objectives that are slow or fragile: workers, failed points, the log, and going on from it."""
