"""Getting games: challenges, matchmaking, arenas, and the slots that they occupy."""
