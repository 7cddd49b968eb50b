-- Each interval that watched servers have, with the number of those servers.
SELECT every AS seconds, count() AS servers
FROM endpoint_intervals
WHERE url NOT IN opted_out_urls
GROUP BY every
ORDER BY every
