"""A player's games as data: their biases (`oneply profile`) and their errors (`oneply drills`)."""
