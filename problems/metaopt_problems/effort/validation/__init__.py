"""Holding projects out, and what their errors say about new estimates."""
