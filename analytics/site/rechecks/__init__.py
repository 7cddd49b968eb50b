"""Lets visitors ask for a check and read its result. The site files the request, and workers check."""
