"""Finishing games that are already decided."""
