"""One typed function for each command, with its flags.

`--help` imports every module here, so each imports its handler inside the function.
"""
