"""The catalog says which servers are checked. This package reads lists of servers and applies opt-outs."""
