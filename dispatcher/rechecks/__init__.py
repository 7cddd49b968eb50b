"""Handles rechecks, which are immediate checks that a visitor or the operator asks for, and submitted URLs."""
