-- Each URL that a source gave under a name. `owned` says that the name is that source's.
SELECT
    listing, toString(source), url, (listing, toString(source)) IN (SELECT listing, source FROM named_endpoints) AS owned,
    listed.ended > 0 AND listed.open = 0 AS dropped, changed_ms
FROM (
    SELECT source, listing, url,
        toUnixTimestamp64Milli(max(greatest(added_at, ifNull(retired_at, added_at), toDateTime64(inserted_at, 3, 'UTC')))) AS changed_ms
    FROM listing_spans
    GROUP BY source, listing, url
) AS spans
LEFT JOIN (
    SELECT source, listing, url, count(retired_at) AS ended, count() - ended AS open FROM ($listed_spans) GROUP BY source, listing, url
) AS listed USING (source, listing, url)
