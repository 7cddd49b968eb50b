-- An endpoint's 30 days in one row, for its status page. Each day is a partition of its own, and a query pays for
-- each that it opens.
CREATE TABLE IF NOT EXISTS day_histories
(
    day Date COMMENT 'The last of the 30 UTC days',
    build UInt64,
    url String CODEC(ZSTD(1)),
    days Array(Tuple(day Date, passed UInt32, failed UInt32, unmeasured Array(DateTime('UTC')))) CODEC(ZSTD(1)),
    outages Array(Tuple(started_at DateTime('UTC'), ended_at Nullable(DateTime('UTC')), reason String, failed_rounds UInt32)),
    tools_changed_on Array(Date)
)
ENGINE = ReplacingMergeTree
PARTITION BY (day, build)
ORDER BY url
SETTINGS index_granularity = 128, old_parts_lifetime = 10;

-- The site reads only the latest day's. They follow from figures that are stored, so no raw check is needed.
INSERT INTO day_histories
WITH month AS (SELECT build FROM day_builds WHERE build IN current_builds AND day > (SELECT max(day) - 30 FROM analysed_days))
SELECT (SELECT max(day) FROM analysed_days), (SELECT max(build) FROM current_builds), url, days, outages, changed_on
FROM (SELECT url, groupArray((day, passed, failed, unmeasured_rounds)) AS days FROM day_verdicts WHERE build IN month GROUP BY url) AS counted
FULL JOIN (
    SELECT url, groupArray(outage) AS outages FROM (
        SELECT url, (started_at, max(ended_at), toString(any(reason)), max(failed_rounds)) AS outage
        FROM day_outages WHERE build IN month AND failed_rounds >= 2 GROUP BY url, started_at
    ) GROUP BY url
) AS failing USING url
LEFT JOIN (SELECT url, groupUniqArray(day) AS changed_on FROM day_tool_changes WHERE build IN month GROUP BY url) AS changed USING url;
