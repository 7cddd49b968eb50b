"""Holds the token and the messages with which a remote region's workers join the central installation."""
