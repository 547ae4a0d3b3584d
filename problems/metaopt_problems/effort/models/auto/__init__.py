"""The default model: a Gaussian process and a forest."""
