"""This package gets an HTTP response from a URL: it resolves the name, vets the address and connects."""
