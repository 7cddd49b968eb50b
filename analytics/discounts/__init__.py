"""Tells our faults from theirs, and so settles each round.

Each round's decisions rest on those before it, so these are the only rules that are not SQL.
Only loading.py and recording.py do I/O. docs/reference/rules.md states the rules in words.
"""
