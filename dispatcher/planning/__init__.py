"""Decides who is checked in a round, when and from where."""
