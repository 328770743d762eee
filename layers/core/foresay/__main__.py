"""Runs the command line, as `python -m foresay`."""

from foresay.cli.main import main

main()
