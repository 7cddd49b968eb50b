"""Webhooks: tells people of their servers' outages, certificates, and changes of tools or access."""
