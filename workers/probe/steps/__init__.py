"""This package has the types that every part of a check uses.

A step is one request with its reply. Beside its record are the failures, the clock and the size limits.
"""
