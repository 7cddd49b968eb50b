"""Turns what a check saw into its explanation, for `muster check` and for rechecks. It sends nothing."""
