"""Explains a finished check, for `muster check` and for rechecks. Nothing here sends a request."""
