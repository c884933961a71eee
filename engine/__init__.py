"""Choosing a move from the values of a network, and speaking UCI."""
