"""Discounts, verdicts, uptime and the census."""
