"""Implements `muster exporter`, which checks a server whenever Prometheus asks, as blackbox_exporter does.

`http.py` reads requests, and `service.py` answers them. `checking.py` decides whether a scrape gets a new
check, within the rate limits of `pacing.py` and with the logins of `own_list.py`. `series.py` writes the
result as metrics.

The exporter must stay small, so nothing here may import Redis, Celery or the store's client.
"""
