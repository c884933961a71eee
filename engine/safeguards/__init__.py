"""Corrections to the network's values: draw rules, Syzygy tablebases and the finisher."""
