"""Tells our faults from theirs."""
