"""Holds the measurement rules that both the dispatcher and analytics follow. See docs/reference/rules.md."""
