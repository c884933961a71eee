"""The Lichess bot."""
