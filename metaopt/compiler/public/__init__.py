"""What `fast/` offers, by numba's public ways alone. It serves when the probe of `fast/` fails."""
