"""Webhooks: tells people of outages, recoveries, expiring certificates and tool changes of their servers."""
