"""Loads the results of past checks into the database, from a Muster export or a JSON Lines file."""
