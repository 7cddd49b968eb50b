SELECT public_url(t.url) AS url, started_at, ended_at, reason, failed_rounds, reasons, retired
FROM day_outages AS t WHERE build = {build:UInt64} AND failed_rounds >= 2
