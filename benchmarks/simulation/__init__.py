"""A simulated fleet with known truth, and the proof of the discounts that is run on it."""
