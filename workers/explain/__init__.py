"""Explains a finished check to a person: what went wrong, why, and how to fix it.

The explanation is shown by `muster check`, and for checks that someone requests on demand. Nothing here sends
a request.
"""
