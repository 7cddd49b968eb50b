-- The outages that a destination was told about, and whose end it would never hear of. Either the server is no longer one of
-- the destination's, or the outage is an alarm about an interval that has no servers left. The rows have the same columns as
-- those of events.sql. `round` is the present, so that no earlier round is news if the server is watched again.
WITH
    watched AS ($watched),
    (SELECT groupArray((destination, endpoint, topic, told_round, told_state, told_id)) FROM ($told) WHERE told_state != '') AS all_open,
    open AS (
        SELECT one.1 AS destination, one.2 AS endpoint, one.3 AS topic, one.4 AS told_round, one.5 AS told_state, one.6 AS told_id
        FROM (SELECT arrayJoin(all_open) AS one)
        WHERE has({destinations:Array(String)}, destination)
    ),
    -- A server that keeps its sessions open has rounds at a multiple of its interval.
    intervals AS (
        SELECT url, 'unreachable every ' || toString(every * arrayJoin([1, {slow_tier:UInt32}])) AS topic
        FROM endpoint_intervals WHERE url NOT IN opted_out_urls
    )
SELECT 'unwatched' AS event, destination, url, listings, {now:DateTime('UTC')} AS at, greatest(at, told_round + 1) AS round, told_id AS key,
    '' AS state, toJSONString(map('started_at', started_at, 'closes', told_id)) AS details, endpoint, topic, told_round, told_state,
    toDateTime({seen:Array(UInt32)}[indexOf({destinations:Array(String)}, destination)], 'UTC') AS seen
FROM (
    SELECT destination, endpoint, topic, told_round, told_state, told_id, JSONExtractString(told_state, 'started_at') AS started_at,
        if(is_withheld, '', listed_url) AS url, if(is_withheld, [], names) AS listings
    FROM open
    JOIN (
        SELECT url AS listed_url, cityHash64(url) AS endpoint, url IN opted_out_urls AS is_withheld,
            -- These are the names that the server had last, and not those from before a renaming.
            max(retired_at IS NULL) AS is_listed, max(retired_at) AS left_at,
            arraySort(arrayDistinct(arrayFilter((name, until) -> if(is_listed, until IS NULL, until = left_at), groupArray(listing), groupArray(tuple(retired_at)).1))) AS names
        FROM listing_spans FINAL
        WHERE cityHash64(url) IN (SELECT endpoint FROM open WHERE topic = 'outage')
        GROUP BY url
    ) AS known USING endpoint
    WHERE topic = 'outage' AND (destination, listed_url) NOT IN (SELECT destination, url FROM watched)
        -- Earlier releases left such outages open, and those that nothing has happened to for days are no news.
        AND (greatest(told_round, ifNull(left_at, told_round)) > {oldest:DateTime('UTC')} OR listed_url IN (
            SELECT url FROM day_verdicts
            WHERE build IN current_builds AND day >= toDate({oldest:DateTime('UTC')}) AND failed_rounds[-1] > {oldest:DateTime('UTC')}
                AND cityHash64(url) IN (SELECT endpoint FROM open)
        ))
    UNION ALL
    SELECT destination, endpoint, topic, told_round, told_state, told_id, formatDateTime(told_round, '%FT%TZ'), '', []
    FROM open
    WHERE startsWith(topic, 'unreachable every ') AND if(
        has({routes:Array(String)}, destination),
        (destination, topic) NOT IN (SELECT destination, topic FROM watched JOIN intervals USING url),
        topic NOT IN (SELECT topic FROM intervals)
    )
)
WHERE NOT ($changing_lists)
