"""Compares two lists of a server's tools, and says whether each change breaks the callers of the old list.

`tools.compare_tools` is the way in. `muster check --baseline`, the site and the webhook all show its
sentences. Nothing here does any I/O.
"""
