SELECT day, public_url(v.url) AS url, planned, passed, failed FROM day_verdicts AS v WHERE build = {build:UInt64}
