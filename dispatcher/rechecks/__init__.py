"""Checks on request. `intake` takes them, `vetting` makes their jobs, `running` sees those through."""
