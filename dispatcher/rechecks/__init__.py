"""Checks on request. `intake` takes the requests, `vetting` makes jobs of them, `running` sees those through."""
