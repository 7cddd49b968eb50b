"""Reads lists as people save them."""
