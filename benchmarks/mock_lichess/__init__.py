"""The practice server with arenas, injected faults and a record of requests.

The bot's tests and benchmarks use it.
"""
