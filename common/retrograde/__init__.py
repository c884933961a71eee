"""Endgames of three and four pieces, solved by retrograde analysis on first use.

The finisher plays from these tables, and the teacher uses them to correct Stockfish's scores.
"""
