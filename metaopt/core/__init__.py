"""The engine: what a problem and an algorithm are, and the driver that runs one on the other."""
