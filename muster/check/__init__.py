"""Implements `muster check`, which checks a server from this machine and explains the result.

docs/reference/check.md describes each part of its output.
"""
