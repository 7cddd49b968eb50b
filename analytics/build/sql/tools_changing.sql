-- Says whether a watched server has listed different tools within the last five minutes.
SELECT uniqExact(url, tool_hash) > uniqExact(url) FROM raw_checks
WHERE round > {now:DateTime('UTC')} - INTERVAL 5 MINUTE AND tool_hash IS NOT NULL AND url IN (SELECT url FROM listing_labels WHERE every > 0)
