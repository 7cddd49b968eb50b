"""Starts and stops the databases and processes that Muster runs on this machine."""
