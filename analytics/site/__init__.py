"""Serves the status site, with its pages, feeds, badges and APIs. It talks to nothing but the store."""
