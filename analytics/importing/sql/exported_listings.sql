-- Imported listings are history. They get sources of their own, and end with the export's last day at the latest.
-- The simulation keeps its name, by which the pages know to say so.
INSERT INTO listing_spans (source, listing, url, host, provider, tier, added_at, retired_at, provider_named)
SELECT source, listing, url, host, provider, tier, added_at, ends_at, provider_named
FROM (
    SELECT
        * REPLACE (if(source = 'simulation', source, 'import:' || source) AS source),
        ifNull(retired_at, toDateTime64({day:Date} + 1, 3, 'UTC') - toIntervalMillisecond(1)) AS ends_at
    FROM incoming_listings
)
