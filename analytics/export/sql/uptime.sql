SELECT * EXCEPT build REPLACE (public_url(url) AS url) FROM day_uptime WHERE build = {build:UInt64}
