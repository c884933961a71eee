"""The Lichess API: requests and streams in, typed objects out."""
