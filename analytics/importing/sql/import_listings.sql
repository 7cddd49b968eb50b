-- An endpoint that no source had listed by the day of its first check enters the catalog as history.
INSERT INTO listing_spans (source, listing, url, host, provider, added_at, retired_at)
SELECT 'import', url, url, host, provider, first_round, first_round
FROM (SELECT url, min(round) AS first_round FROM incoming GROUP BY url) AS seen
JOIN places USING url
LEFT JOIN (SELECT url, toNullable(min(added_at)) AS listed_at FROM listing_spans GROUP BY url) AS listed USING url
WHERE listed_at IS NULL OR toDate(listed_at) > toDate(first_round)
