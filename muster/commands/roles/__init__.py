"""Holds the commands that each run one long-lived part of the fleet, such as a worker."""
