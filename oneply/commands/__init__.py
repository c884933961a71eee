"""One module for each command: its flags, its calls into the layers below, and its printing.

`--help` imports every module here, so slow imports go inside the functions.
"""
