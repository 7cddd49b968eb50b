"""`muster check --conformance`: wrong requests on purpose, for an owner's own server.

It lives above the workers, which therefore cannot import it.
"""
