"""Checks on request: the forms, the results and their API. The site only files the requests."""
