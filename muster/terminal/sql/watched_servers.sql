-- Each watched server, with its names and with whatever may keep it from being checked as its list asks.
SELECT url, names, host, every, refused, leaves_session,
    url IN (SELECT url FROM listing_labels WHERE slower_than_ms > 0) AS has_limit,
    url IN (SELECT url FROM opted_out_origins WHERE origin = 'robots') AS by_robots,
    url IN (SELECT url FROM opted_out_origins WHERE origin = 'operator') AS by_operator
FROM (
    SELECT url, arraySort(groupUniqArray(listing)) AS names, any(host) AS host FROM listing_spans FINAL
    WHERE retired_at IS NULL AND url IN (SELECT url FROM endpoint_intervals)
    GROUP BY url
) AS listed
JOIN endpoint_intervals USING url
LEFT JOIN (
    SELECT url, argMax(reason = 'address_refused', checked_at) AND max(round) >= {since:DateTime('UTC')} AS refused,
        argMax(c.leaves_session, checked_at) AS leaves_session
    FROM raw_checks AS c
    WHERE round >= now() - INTERVAL 1 DAY AND url IN (SELECT url FROM endpoint_intervals)
    GROUP BY url
) AS seen USING url
ORDER BY names, url
