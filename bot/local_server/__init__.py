"""A minimal Lichess on loopback, for `oneply bot --local`. benchmarks/mock_lichess extends it.

It has its own rules and JSON, so that the tests do not repeat a mistake of the bot.
"""
