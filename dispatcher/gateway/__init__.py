"""The gateway is the one port through which remote workers reach the central Redis and ClickHouse.

A region shows its join token over TLS. Redis then lets it use only its own keys (`redis_users.py`), and
ClickHouse gets only the rows of the checks that the region was given (`rows.py`).
"""
