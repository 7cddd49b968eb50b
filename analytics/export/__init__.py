"""Writes the daily export, a folder that any static host can serve and from which a store can be rebuilt."""
