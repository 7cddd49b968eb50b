"""Carries out a round's plan by sending batches of checks to workers and acting on their reports."""
