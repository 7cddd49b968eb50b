"""A simulated fleet with known truth, and the proof of the method that is run on it."""
