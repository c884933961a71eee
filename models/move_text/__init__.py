"""Causal language models that read the moves so far, as SAN, and write the next."""
