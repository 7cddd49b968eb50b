"""Decides which endpoints are checked in a round, at what time, and from which region."""
