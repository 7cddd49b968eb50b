ALTER TABLE secret_urls ADD COLUMN IF NOT EXISTS bare_url String
    COMMENT 'The URL with its keys unmasked, as older rows may spell it; empty if it has no such key';

ALTER TABLE raw_plans ADD COLUMN IF NOT EXISTS sequence UInt32
    COMMENT 'Numbers rounds in the order in which they were planned, whatever the clock said; 0 if unknown';

-- A day that has not begun has no figures, though a clock that ran fast may have built some.
CREATE OR REPLACE VIEW current_builds AS
SELECT max(build) AS build FROM day_builds WHERE day <= toDate(now('UTC') + 300) GROUP BY day;

CREATE OR REPLACE VIEW analysed_days AS
SELECT day, method, rounds, closed_by, fingerprint, built_at FROM day_builds FINAL
WHERE day <= toDate(now('UTC') + 300);

-- A name belongs to one source, so that a row elsewhere cannot speak for its server. Sources that schedule it come
-- first. Among equals it is the public registry's, then another registry's, then that of the first to use it.
CREATE VIEW IF NOT EXISTS named_endpoints
(
    listing String COMMENT 'A name that a source gave',
    source String COMMENT 'The source that the name belongs to',
    url String COMMENT 'An endpoint that the name stands for, or stood for last'
)
AS SELECT listing, source, url
FROM (
    SELECT
        listing, toString(source) AS source, url,
        replaceRegexpOne(source, '^(scan|import):', '') AS origin,
        max(ifNull(retired_at, toDateTime64('2200-01-01', 3, 'UTC'))) AS held_until,
        max(max(multiIf(retired_at IS NULL, 2, retired_at > added_at, 1, 0))) OVER same_source AS scheduled,
        min(min(added_at)) OVER same_source AS first_used
    FROM listing_spans FINAL
    WHERE listing != url
    GROUP BY listing, source, url
    WINDOW same_source AS (PARTITION BY listing, source)
)
QUALIFY rank() OVER (
    PARTITION BY listing
    ORDER BY scheduled DESC, origin = 'registry' DESC, match(origin, '^https?://') DESC, first_used, source, held_until DESC
) = 1;
