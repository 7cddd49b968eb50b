-- The endpoints that have a live listing, as `muster targets list` shows them.
SELECT
    url,
    any(s.host) AS host,
    argMin(s.provider, (NOT s.provider_named, s.provider)) AS provider,
    min(s.tier) AS tier,
    arraySort(groupUniqArray(s.listing)) AS listings,
    arraySort(groupUniqArray(s.source)) AS sources,
    toBool(url IN (SELECT url FROM opted_out_urls)) AS opted_out
FROM listing_spans AS s FINAL
WHERE s.retired_at IS NULL
GROUP BY url
ORDER BY url
SETTINGS optimize_aggregation_in_order = 1
