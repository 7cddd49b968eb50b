-- Each name with the endpoints that it leads to. A name `is_former` if the endpoint has been listed differently since.
SELECT listing, url, is_former
FROM named_endpoints
JOIN (
    SELECT listing, url, held_until < max(held_until) OVER (PARTITION BY url) AS is_former
    FROM (
        SELECT listing, url, max(ifNull(retired_at, toDateTime64('2200-01-01', 3, 'UTC'))) AS held_until
        FROM listing_spans FINAL
        WHERE listing != url OR retired_at IS NULL
        GROUP BY listing, url
    )
) AS held USING (listing, url)
ORDER BY listing, url
