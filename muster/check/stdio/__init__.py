"""A server that is a local command. Only `muster check` runs one: the fleet has no code that could."""
