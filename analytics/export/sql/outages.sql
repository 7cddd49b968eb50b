SELECT * EXCEPT (day, build) REPLACE (public_url(url) AS url) FROM day_outages WHERE build = {build:UInt64} AND failed_rounds >= 2
