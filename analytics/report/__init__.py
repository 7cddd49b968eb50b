"""Prints a day's figures, for a terminal or as Markdown."""
