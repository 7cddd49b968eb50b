"""Implements `muster check --conformance`, which tests how a server handles deliberately wrong requests.

The code is in `muster`, which the workers cannot import, so the fleet can never send such requests.
"""
