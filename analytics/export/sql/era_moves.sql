SELECT day, public_url(t.url) AS url, round, from_era, to_era FROM day_era_moves AS t WHERE build = {build:UInt64}
