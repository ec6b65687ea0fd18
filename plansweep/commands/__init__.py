"""One file for each command. Each has `main(options)`, which returns whether it succeeded.

The commands' arguments are declared together in `parser.py`, so `--help` imports none of these.
"""
