"""Prints the commands' messages and tables, and asks the user's permission where it is needed."""
