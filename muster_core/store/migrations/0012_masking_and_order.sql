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

-- A name belongs to one source, so that a row elsewhere cannot speak for its server. Of the sources that list
-- the name now, or else did last, that is the public registry, then another registry, then the first to use it.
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
        max(retired_at IS NULL OR retired_at > added_at) AS scheduled,
        max(ifNull(retired_at, toDateTime64('2200-01-01', 3, 'UTC'))) AS held_until,
        toUnixTimestamp64Milli(min(min(added_at)) OVER (PARTITION BY listing, source)) AS first_used
    FROM listing_spans FINAL
    WHERE listing != url
    GROUP BY listing, source, url
)
QUALIFY rank() OVER (
    PARTITION BY listing
    ORDER BY scheduled DESC, held_until DESC, source = 'registry' DESC, match(source, '^https?://') DESC, first_used, source
) = 1;
