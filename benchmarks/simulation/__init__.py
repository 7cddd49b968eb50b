"""Tests Muster's method on a simulated fleet, in which the true state of every server is known."""
