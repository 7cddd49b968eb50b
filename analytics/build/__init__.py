"""Builds each day's figures from that day's checks."""
