"""Playing one game."""
