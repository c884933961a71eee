"""A minimal Lichess on loopback, for `oneply bot --local`, the tests and the benchmarks.

It has its own rules and JSON, so that the tests do not repeat a mistake of the bot.
"""
