"""Handles submitted URLs, and rechecks, which are checks that a visitor or the operator asks for."""
