"""Runs the `muster` command when the package is started with `python -m muster`."""

from muster.cli import main

main(prog_name="muster")
