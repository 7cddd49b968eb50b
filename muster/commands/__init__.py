"""Holds one module for each subcommand. Each defines `command`, and is listed in `muster.cli.COMMANDS`."""
