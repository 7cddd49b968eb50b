-- The events that are still to be sent, oldest first. Every view that is read here holds counted checks only,
-- so a discounted round yields none about a server, and one that waits is withdrawn when its round is discounted.
WITH
    watched AS (
        SELECT url, arraySort(groupUniqArray(name)) AS listings,
            greatest(min(began_at), {oldest:DateTime('UTC')}) AS since,
            greatest(min(after_round), {oldest:DateTime('UTC')}) AS horizon
        FROM ($chosen) AS chosen
        JOIN webhook_watches USING choice
        GROUP BY url
    ),
    recent AS (
        SELECT url, started_at, max(o.ended_at) AS ended_at, toString(argMax(o.reason, day)) AS reason,
            max(o.failed_rounds) AS fails, max(o.retired) AS retired
        FROM day_outages AS o
        WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND o.failed_rounds >= 2
            AND url IN (SELECT url FROM watched)
        GROUP BY url, started_at
    ),
    failing AS (
        SELECT url, groupArrayArray(failed_rounds) AS rounds FROM day_verdicts
        WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND failed > 0
            AND url IN (SELECT url FROM watched)
        GROUP BY url
    ),
    -- Of a row of rounds with the same trouble, only the first is news. The watch for '' is that of the fleet itself.
    troubles AS (
        SELECT *, lag(trouble) OVER (PARTITION BY region, round > horizon ORDER BY round) AS before
        FROM (
            SELECT *, multiIf(
                cause = 'no_witness' OR (unwitnessed > 0 AND NOT discounted AND operator_reason IS NULL), 'no_witness',
                discounted, 'discount', ''
            ) AS trouble
            FROM rounds WHERE day >= toDate({oldest:DateTime('UTC')}) - 1 AND (measured > 0 OR trouble != '')
        ) AS judged
        CROSS JOIN (SELECT min(after_round) AS horizon FROM webhook_watches WHERE choice = '') AS watch
    ),
    -- An event that was delivered before a key in its URL was masked is not sent again.
    bare AS (SELECT url, bare_url FROM {secrets}.secret_urls FINAL WHERE bare_url != ''),
    (spelt -> left(lower(hex(SHA256(concatWithSeparator(' ', event, spelt, key)))), 32)) AS id_of,
    events AS (
        -- An outage is news if its second failed round is.
        SELECT 'outage' AS event, url, started_at AS at, toString(toUInt32(started_at)) AS key,
            toJSONString(CAST((started_at, reason), 'Tuple(started_at DateTime(\'UTC\'), reason String)')) AS details
        FROM recent JOIN watched USING url JOIN failing USING url
        WHERE fails - arrayCount(round -> round > horizon AND round >= started_at AND ifNull(round < ended_at, true), rounds) < 2
        UNION ALL
        SELECT 'recovery', url, assumeNotNull(ended_at), toString(toUInt32(started_at)),
            toJSONString(CAST((started_at, assumeNotNull(ended_at), reason), 'Tuple(started_at DateTime(\'UTC\'), ended_at DateTime(\'UTC\'), reason String)'))
        FROM recent JOIN watched USING url
        WHERE ended_at > horizon AND NOT retired
        UNION ALL
        SELECT 'certificate_expiring', url, toDateTime(assumeNotNull(checked_at), 'UTC'), toString(toUInt32(assumeNotNull(certificate_expires_at))),
            toJSONString(map('expires_at', certificate_expires_at))
        FROM (
            SELECT * FROM census_endpoints
            WHERE day = (SELECT max(day) FROM analysed_days) AND certificate_expiring AND certificate_expires_at > checked_at
        ) AS expiring
        JOIN watched USING url
        WHERE checked_at > since
        UNION ALL
        -- A date or a count in a description may change at every check, so such changes are one event a day.
        SELECT 'tool_change', url, round, if(digits_only, toString(day), toString(toUInt32(round)) || to_hash),
            toJSONString(CAST(
                (added, removed, reworded, schema_changed, digits_only, from_hash, to_hash),
                'Tuple(added Array(String), removed Array(String), reworded Array(String), schema_changed Array(String), digits_only Bool, from_hash String, to_hash String)'
            ))
        FROM (SELECT * FROM tool_changes WHERE day >= toDate({oldest:DateTime('UTC')})) AS changes
        JOIN watched USING url
        WHERE round > horizon
        UNION ALL
        SELECT 'access_change', url, round, concatWithSeparator(' ', toString(toUInt32(round)), toString(to_kind)),
            toJSONString(map('from', toString(from_kind), 'to', toString(to_kind)))
        FROM (SELECT * FROM day_access_changes WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')})) AS changes
        JOIN watched USING url
        WHERE round > horizon
        UNION ALL
        SELECT trouble, '', round, concatWithSeparator(' ', toString(toUInt32(round)), toString(region)),
            toJSONString(CAST(
                (region, cause, providers, dropouts, unwitnessed),
                'Tuple(region String, cause String, providers UInt32, dropouts UInt32, unwitnessed UInt32)'
            ))
        FROM troubles
        WHERE trouble != '' AND trouble != before AND round > greatest(horizon, {oldest:DateTime('UTC')})
    )
SELECT id_of(url) AS id, event, at, url, listings, details
FROM events LEFT JOIN watched USING url LEFT JOIN bare USING url
WHERE id NOT IN (SELECT id FROM webhook_deliveries) AND id_of(bare_url) NOT IN (SELECT id FROM webhook_deliveries)
ORDER BY at, event, url
LIMIT 1 BY id
LIMIT 1000
SETTINGS date_time_output_format = 'iso', output_format_json_named_tuples_as_objects = 1
