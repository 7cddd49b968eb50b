-- Imported listings are history. They get sources of their own, and end with the last day that has them at the latest.
-- The simulation keeps its name, by which the pages know to say so.
INSERT INTO listing_spans (source, listing, url, host, provider, tier, added_at, retired_at, provider_named)
SELECT source, listing, url, host, provider, tier, added_at, ends_at, provider_named
FROM (
    SELECT
        if(i.source = 'simulation', 'simulation', 'import:' || i.source) AS source,
        if(i.listing = i.url, url, i.listing) AS listing,
        if(j.url = '', i.url, j.url) AS url,
        if(j.url = '', i.host, j.host) AS host,
        provider, tier, added_at, provider_named, retired_at IS NOT NULL AS retired,
        ifNull(retired_at, toDateTime64(day + 1, 3, 'UTC') - toIntervalMillisecond(1)) AS ends_at
    FROM incoming_listings AS i FINAL
    LEFT JOIN (SELECT * FROM joined_urls FINAL) AS j ON j.imported_url = i.url
) AS incoming
LEFT JOIN (
    SELECT toString(source) AS source, listing, url, added_at, retired_at AS stored_end FROM listing_spans FINAL
) AS stored USING (source, listing, url, added_at)
-- An earlier day must not cut short what a later one brought.
WHERE retired OR ifNull(ends_at > stored_end, true)
