-- The state of each watched server that is failing or has just recovered, as the messages know it.
WITH
    ($latest_preview) AS preview,
    judged AS (
        SELECT url, greatest(passed_rounds[-1], failed_rounds[-1]) AS round, passed_rounds[-1] > failed_rounds[-1] AS passed
        FROM day_verdicts WHERE build = preview AND url IN (SELECT url FROM day_outages WHERE build = preview)
    )
SELECT url, toString(outcome), toString(reason), checked_at, outage_since
FROM (
    SELECT url, outcome, reason, checked_at FROM raw_checks
    WHERE (url, round) IN (SELECT url, round FROM judged) AND outcome != 'unmeasured'
        AND (url, toUInt8(outcome IN ('up', 'gated'))) IN (SELECT url, passed FROM judged)
    ORDER BY url, attempt DESC, precedence DESC
    LIMIT 1 BY url
) AS latest
LEFT JOIN (
    SELECT url, toNullable(started_at) AS outage_since FROM day_outages
    WHERE build = preview AND ended_at IS NULL AND failed_rounds >= 2
) AS failing USING url
