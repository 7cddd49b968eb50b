"""Implements `--login`, which signs in through the user's browser with OAuth and PKCE.

The token is used for one check, and is never stored.
"""
