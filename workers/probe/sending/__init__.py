"""Sends the HTTP requests of a check, with any credentials, and follows their redirects."""
