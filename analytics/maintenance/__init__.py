"""Keeps the windows in which servers are in planned maintenance, and works out the uptime without them."""
