"""Builds each day's figures from its checks."""
