"""The files in the bot's data directory, and the rating report computed from them."""
