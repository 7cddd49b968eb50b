-- Says of each watched endpoint whether it has gone unmeasured, is slower than the limit in its row, or has lost its sign-in.
-- A row gives the endpoint's `state` as of a round, and due.py sends it only if the receiver knows another state.
WITH
    watched AS ($watched),
    unmeasured AS (
        -- Rounds that were left out as our own fault have a message of their own, so they change nothing here.
        -- Checks that are missing from ordinary rounds may still arrive from a spool, and would make an event for each
        -- server of a long list. They are told only for a server that has an interval of its own.
        SELECT url, greatest(judged_at, arrayMax(lost)) AS round, if(empty(lost), judged_at, arrayMin(lost)) AS at,
            if(empty(lost), '', 'unmeasured') AS state, toJSONString(map('reason', reason)) AS details
        FROM (
            SELECT url, max(arrayMax(arrayConcat(passed_rounds, failed_rounds))) AS judged_at, max(arrayMax(passed_rounds)) AS passed_at,
                arrayFilter(one -> one > judged_at, groupArrayArray(unmeasured_rounds)) AS lost,
                toString(argMaxIf(unmeasured_reason, day, unmeasured_reason != '' OR passed + failed > 0)) AS reason
            FROM day_verdicts
            WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND url IN (SELECT url FROM watched)
            GROUP BY url
        )
        -- Only a pass is good news. If the server fails instead, its outage is told.
        WHERE (empty(lost) AND passed_at = judged_at) OR (round - at >= {unmeasured_seconds:UInt32} AND reason != 'not_counted' AND (
            reason != '' OR url IN (SELECT url FROM endpoint_intervals)
        ))
    ),
    slow AS ($slow)
SELECT
    multiIf(state != '', topic, topic = 'slow', 'fast_again', 'measured_again') AS event,
    url, listings, at, round, toString(toUInt32(round)) AS key, state, details, endpoint, topic,
    destination, dealt_with AS seen, told_round, told_state
FROM (
    SELECT *, cityHash64(url) AS endpoint FROM (SELECT *, 'unmeasured' AS topic FROM unmeasured UNION ALL SELECT *, 'slow' FROM slow UNION ALL SELECT * FROM ($sign_ins)) AS states
    JOIN watched USING url
    WHERE round > horizon
) AS found
LEFT JOIN ($told) AS last USING (destination, endpoint, topic)
WHERE state != told_state
SETTINGS output_format_json_quote_64bit_integers = 0
