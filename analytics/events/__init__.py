"""Sends messages about outages, expiring certificates, and changes to a server's tools or login."""
