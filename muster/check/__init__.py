"""`muster check`: the probe from this machine, conformance, and the text.

docs/reference/check.md has each part.
"""
