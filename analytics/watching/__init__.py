"""Finds the listings that the operator watches, and offers their state as metrics."""
