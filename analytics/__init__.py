"""Turns the stored checks into figures, and publishes them as a site, a report, an export and webhooks."""
