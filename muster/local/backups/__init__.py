"""Writes a home's lasting data to one backup file, and restores a home from such a file."""
