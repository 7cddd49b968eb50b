-- Says of each watched endpoint whether it has gone unmeasured, and whether it is slower than the limit in its row.
-- A row gives the endpoint's `state` as of a round, and due.py sends it only if the receiver knows another state.
WITH
    watched AS ($watched),
    unmeasured AS (
        -- Rounds that were left out as our own fault have a message of their own, so they change nothing here.
        SELECT url, greatest(judged_at, arrayMax(lost)) AS round, if(empty(lost), judged_at, arrayMin(lost)) AS at,
            if(empty(lost), '', 'unmeasured') AS state, toJSONString(map('reason', reason)) AS details
        FROM (
            SELECT url, max(arrayMax(arrayConcat(passed_rounds, failed_rounds))) AS judged_at,
                arrayFilter(one -> one > judged_at, groupArrayArray(unmeasured_rounds)) AS lost,
                toString(argMaxIf(unmeasured_reason, day, unmeasured_reason != '' OR passed + failed > 0)) AS reason
            FROM day_verdicts
            WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND url IN (SELECT url FROM watched)
            GROUP BY url
        )
        WHERE empty(lost) OR (round - at >= {unmeasured_seconds:UInt32} AND reason != 'not_counted')
    ),
    limits AS (
        SELECT url, min(slower_than_ms) AS limit_ms FROM listing_labels FINAL
        WHERE slower_than_ms > 0 AND (source, listing, url) IN (SELECT source, listing, url FROM listing_spans FINAL WHERE retired_at IS NULL)
        GROUP BY url
    ),
    slow AS (
        -- The state changes only when the latest few checks all agree. A deep check does more, so it is left out.
        SELECT url, latest[1].1 AS round, latest[-1].1 AS at, if(over > 0, 'slow', '') AS state,
            toJSONString(map('limit_ms', limit_ms, 'total_ms', latest[1].2)) AS details
        FROM (
            SELECT url, any(limit_ms) AS limit_ms,
                arraySlice(arrayReverseSort(groupArray((round, assumeNotNull(total_ms)))), 1, {slow_checks:UInt8}) AS latest,
                arrayCount(check -> check.2 > limit_ms, latest) AS over
            FROM raw_checks FINAL JOIN limits USING url
            WHERE round BETWEEN {now:DateTime('UTC')} - INTERVAL 1 DAY AND {now:DateTime('UTC')} AND url IN (SELECT url FROM limits)
                AND outcome IN ('up', 'gated') AND total_ms IS NOT NULL AND NOT deep
            GROUP BY url
        )
        WHERE length(latest) = {slow_checks:UInt8} AND over IN (0, {slow_checks:UInt8})
    )
SELECT
    multiIf(state != '', topic, topic = 'slow', 'fast_again', 'measured_again') AS event,
    url, listings, at, round, toString(toUInt32(round)) AS key, state, details, endpoint, topic,
    {seen:DateTime('UTC')} AS seen, told_round, told_state
FROM (
    SELECT *, cityHash64(url) AS endpoint FROM (SELECT *, 'unmeasured' AS topic FROM unmeasured UNION ALL SELECT *, 'slow' FROM slow) AS states
    JOIN watched USING url
    WHERE round > horizon
) AS found
LEFT JOIN ($told) AS last USING (endpoint, topic)
WHERE state != told_state
SETTINGS output_format_json_quote_64bit_integers = 0
