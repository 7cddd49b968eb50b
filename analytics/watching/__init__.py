"""Offers Prometheus metrics about the servers that the operator has chosen to watch."""
