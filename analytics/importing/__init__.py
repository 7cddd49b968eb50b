"""Loads checks from an export or from elsewhere."""
