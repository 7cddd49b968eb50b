"""Checks on request. `intake` takes the requests and stores the answers, and `vetting` makes the jobs."""
