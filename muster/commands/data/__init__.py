"""Holds the commands that read, analyse, export and import the stored data."""
