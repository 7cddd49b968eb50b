"""Checks on request: what the site, the command, the dispatcher and the workers share of them."""
