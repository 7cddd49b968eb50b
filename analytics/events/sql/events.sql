-- What the figures say of the watched endpoints that may be news. due.py decides what is.
-- Every view that is read here holds counted checks only, so a discounted round yields no event about a server,
-- and an event that waits is withdrawn when its round is discounted.
-- Outages and recoveries also come from the `preview`, which has the watched servers' newest verdicts.
--
-- Each event has a row for each destination that watches its endpoint.
-- `round` is the latest round that an event tells of. `state` is what the receiver knows once it has the event.
-- `seen` is the round up to which the endpoint's events have been dealt with, so a rebuild of those rounds is no news.
WITH
    told AS ($told),
    progress AS (SELECT * FROM webhook_progress ORDER BY sequence DESC LIMIT 1 BY destination),
    -- ClickHouse plans and runs a named query again at each mention, but works out a single value only once.
    (
        SELECT groupArray((
            destination, url, listings, since, horizon, told_round, told_state, greatest(horizon, if(held_at > 0, held_at, dealt_with))
        ))
        FROM (SELECT *, cityHash64(url) AS endpoint FROM ($watched)) AS chosen
        LEFT JOIN (SELECT * FROM told WHERE topic = 'outage') AS of_outages USING (destination, endpoint)
        LEFT JOIN (SELECT destination, endpoint, held_at FROM progress ARRAY JOIN mapKeys(held) AS endpoint, mapValues(held) AS held_at) AS waiting USING (destination, endpoint)
    ) AS all_watched,
    watched AS (
        SELECT watch.1 AS destination, watch.2 AS url, watch.3 AS listings, watch.4 AS since, watch.5 AS horizon,
            watch.6 AS told_round, watch.7 AS told_state, watch.8 AS seen
        FROM (SELECT arrayJoin(all_watched) AS watch)
    ),
    recent AS (
        SELECT url, started_at, max(o.ended_at) AS ended_at, toString(argMax(o.reason, day)) AS reason,
            max(o.failed_rounds) AS fails, max(o.retired) AS retired
        FROM day_outages AS o
        WHERE (build IN current_builds OR build = {preview:UInt64}) AND day >= toDate({oldest:DateTime('UTC')}) AND o.failed_rounds >= 2
            AND url IN (SELECT url FROM watched)
        GROUP BY url, started_at
    ),
    judged AS (
        SELECT url, groupUniqArrayArray(failed_rounds) AS failures, groupUniqArrayArray(passed_rounds) AS passes FROM day_verdicts
        WHERE (build IN current_builds OR build = {preview:UInt64}) AND day >= toDate({oldest:DateTime('UTC')})
            AND (url IN (SELECT url FROM recent) OR url IN (SELECT url FROM watched WHERE told_state != ''))
        GROUP BY url
    ),
    logins AS (
        SELECT url, round, from_clients, to_clients FROM login_changes WHERE day >= toDate({oldest:DateTime('UTC')})
        UNION ALL
        -- What was announced of a login is set right by its next review, even if a rebuild has taken the change out of the figures.
        SELECT url, assumeNotNull(login_judged_in), login_failing_clients, login_failing_clients FROM day_observations
        WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND login_judged_in IS NOT NULL
            AND url IN (SELECT url FROM watched WHERE cityHash64(url) IN (SELECT endpoint FROM told WHERE topic = 'login'))
    ),
    changes AS (
        -- A date or a count in a description may change at every check, so such changes to the same tools are one event a day.
        -- The latest change counts as today's, so that one which was held back is sent when the next day begins.
        SELECT 'tool_change' AS event, url, round,
            if(digits_only, concatWithSeparator(
                ' ', toString(if(round = max(round) OVER (PARTITION BY url), toDate({now:DateTime('UTC')}), day)), toString((reworded, schema_changed))
            ), toString(toUInt32(round)) || to_hash) AS key,
            from_hash AS before, to_hash AS state,
            toJSONString(CAST(
                (added, removed, reworded, schema_changed, digits_only, from_hash, to_hash),
                'Tuple(added Array(String), removed Array(String), reworded Array(String), schema_changed Array(String), digits_only Bool, from_hash String, to_hash String)'
            )) AS details
        FROM tool_changes WHERE day >= toDate({oldest:DateTime('UTC')})
        UNION ALL
        SELECT 'access_change', url, round, concatWithSeparator(' ', toString(toUInt32(round)), toString(to_kind)),
            toString(from_kind), toString(to_kind),
            toJSONString(map('from', toString(from_kind), 'to', toString(to_kind)))
        FROM day_access_changes WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')})
        UNION ALL
        SELECT 'login', url, round, toString(toUInt32(round)), arrayStringConcat(from_clients, ' '), arrayStringConcat(to_clients, ' '),
            toJSONString(map('clients', to_clients))
        FROM logins
    ),
    -- A receiver that has been told of no recent change knows the server as it was before the first.
    origins AS (
        SELECT destination, cityHash64(url) AS endpoint, event AS topic, argMin(before, round) AS origin, any(horizon) AS origin_round
        FROM changes JOIN watched USING url WHERE round > horizon GROUP BY destination, url, event
    ),
    events AS (
        -- An outage is news if it holds in a new round, and its second failed round came after the watch began.
        -- A rebuild may join it to one whose recovery was sent. It then starts after that recovery.
        SELECT 'outage' AS event, destination, url, at, round, toString(toUInt32(at)) AS key, details AS state, details
        FROM (
            SELECT destination, url,
                arrayFilter(one -> one >= started_at AND ifNull(one < ended_at, true), failures) AS own,
                arrayFilter(one -> one > told_round, own) AS untold,
                if(started_at > told_round, started_at, arrayMin(untold)) AS at, arrayMax(own) AS round,
                toJSONString(CAST((at, reason), 'Tuple(started_at DateTime(\'UTC\'), reason String)')) AS details
            FROM recent JOIN watched USING url JOIN judged USING url
            WHERE round > seen AND fails - arrayCount(one -> one > horizon, own) < 2 AND (started_at > told_round OR length(untold) >= 2)
        )
        UNION ALL
        SELECT 'recovery', destination, url, assumeNotNull(ended_at), assumeNotNull(ended_at), toString(toUInt32(started_at)), '',
            toJSONString(CAST((started_at, assumeNotNull(ended_at), reason), 'Tuple(started_at DateTime(\'UTC\'), ended_at DateTime(\'UTC\'), reason String)'))
        FROM recent JOIN watched USING url
        WHERE ended_at > seen AND NOT retired
        UNION ALL
        -- An outage that was announced ends with a pass, even if a rebuild has taken the outage out of the figures.
        -- The pass may have come late for the very round that was announced, and must then count as later news.
        SELECT 'recovery', destination, url, greatest(round, answered_at) AS back_at, greatest(back_at, told_round + 1), '', '',
            toJSONString(map('ended_at', back_at))
        FROM (
            SELECT destination, url, told_round, greatest(told_round, arrayMax(arrayFilter(one -> one <= seen, failures))) AS failed_at,
                arrayMin(arrayFilter(one -> one >= failed_at, passes)) AS round
            FROM judged JOIN watched USING url WHERE told_state != '' AND round > 0
        ) AS passed
        LEFT JOIN ($pass_times) AS timed USING (url, round)
        UNION ALL
        SELECT 'certificate_expiring', destination, url, toDateTime(assumeNotNull(checked_at), 'UTC') AS at, at, toString(toUInt32(assumeNotNull(certificate_expires_at))) AS key,
            key, toJSONString(map('expires_at', certificate_expires_at))
        FROM (
            SELECT * FROM census_endpoints
            WHERE day = (SELECT max(day) FROM analysed_days) AND certificate_expiring AND certificate_expires_at > checked_at
        ) AS expiring
        JOIN watched USING url
        WHERE checked_at > since
        UNION ALL
        -- The latest change says how the server is now, so it may be news even if its check arrived late.
        SELECT event, destination, url, round, round, key, state, details
        FROM (SELECT *, max(round) OVER (PARTITION BY url, event) AS latest FROM changes) AS ordered
        JOIN watched USING url
        WHERE round > seen OR (round = latest AND round > horizon)
    )
SELECT multiIf(topic != 'login', found.event, state = '', 'login_mended', 'login_broken') AS event,
    destination, url, listings, at, round, key, state, details, endpoint, topic, seen, last.told_round AS told_round,
    -- What the receiver was told of a login holds however long ago that was.
    if(last.told_round <= origin_round AND (topic != 'login' OR last.told_round = 0), origin, last.told_state) AS told_state
FROM (
    SELECT event, destination, url, listings, at, round, key, state, details, seen,
        cityHash64(url) AS endpoint, if(event = 'recovery', 'outage', event) AS topic
    FROM events JOIN watched USING (destination, url)
) AS found
LEFT JOIN told AS last USING (destination, endpoint, topic)
LEFT JOIN origins USING (destination, endpoint, topic)
ORDER BY at, event, url, key DESC
SETTINGS date_time_output_format = 'iso', output_format_json_named_tuples_as_objects = 1
