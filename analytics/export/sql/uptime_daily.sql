SELECT day, public_url(v.url) AS url, planned, passed, failed, passed_seconds, failed_seconds
FROM day_verdicts AS v WHERE build = {build:UInt64}
