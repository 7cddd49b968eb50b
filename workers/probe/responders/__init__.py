"""Tells who answered: the server, its login gateway, its platform, or something in between."""
