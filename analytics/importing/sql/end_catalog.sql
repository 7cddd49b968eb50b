-- Imported listings are history, and end with the last day that has them at the latest.
INSERT INTO listing_spans (source, listing, url, host, provider, tier, added_at, retired_at, provider_named)
WITH ifNull(retired_at, toDateTime64(day + 1, 3, 'UTC') - toIntervalMillisecond(1)) AS ends_at
SELECT source, listing, url, host, provider, tier, added_at, ends_at, provider_named
FROM incoming_listings AS incoming FINAL
LEFT JOIN (SELECT source, listing, url, added_at, retired_at AS stored_end FROM listing_spans FINAL) AS stored
USING (source, listing, url, added_at)
-- An earlier day must not cut short what a later one brought.
WHERE retired_at IS NOT NULL OR ifNull(ends_at > stored_end, true);

INSERT INTO raw_registry_entries
    (source, listing, seen_at, version, status, published_at, updated_at, first_published_at, repository, urls, transports)
WITH arraySort(groupArray((url, transport))) AS remotes
SELECT
    source, listing, seen_at, argMax(version, day), argMax(status, day), argMax(published_at, day), max(updated_at),
    min(first_published_at), argMax(repository, day), remotes.1, remotes.2
FROM incoming_records FINAL
GROUP BY source, listing, seen_at;
