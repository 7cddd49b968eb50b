"""Defines how a URL identifies an endpoint, and how the secrets in a URL are kept out of stored data."""
