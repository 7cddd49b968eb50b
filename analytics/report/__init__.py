"""A day's figures, for a terminal or as Markdown."""
