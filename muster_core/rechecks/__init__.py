"""Holds the shared code for rechecks, which are immediate checks that a visitor or the operator asks for."""
