-- The number of the latest preview (see analytics/build/preview.py), or 0. Outages are the last thing that a preview writes.
SELECT max(build) FROM day_outages WHERE build BETWEEN 1000000000000 AND 10000000000000
