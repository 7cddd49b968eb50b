"""Reads a server's public OAuth metadata, and works out whose users could log in with it.

`pages.py` fetches each document once. `chain.py` holds the documents against the specification, and
`attempts.py` follows the way of each official client through them. Only GET requests for metadata are sent.
"""
