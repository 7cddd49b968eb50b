"""`muster check`: the probe from this machine, conformance, and the text. docs/check.md has each part."""
