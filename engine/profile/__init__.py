"""Playing in a person's style: the features of a move, and the stage that weights them."""
