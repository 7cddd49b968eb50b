-- Each named listing with the endpoints that it holds, or held last.
SELECT listing, url
FROM (
    SELECT listing, url, max(ifNull(retired_at, toDateTime64('2200-01-01', 3, 'UTC'))) AS held_until
    FROM listings
    WHERE listing != url
    GROUP BY listing, url
    QUALIFY held_until = max(held_until) OVER (PARTITION BY listing)
)
ORDER BY listing, url
