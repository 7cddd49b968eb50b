SELECT * EXCEPT (day, build) REPLACE (public_site(provider) AS provider) FROM day_incidents WHERE build = {build:UInt64}
