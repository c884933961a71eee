"""Labeled positions: generating them, storing them in shards, and batching them."""
