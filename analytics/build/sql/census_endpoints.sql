-- Each endpoint that was in the catalog or checked that day, with what the last 7 days observed of it.
INSERT INTO day_census_endpoints (
    day, build, url, host, provider, checked_at, outcome, last_answer, reason, findings, era, sdk,
    auth_kind, oauth_pkce, oauth_client_id_metadata, oauth_registration, identity_provider, working_clients,
    login_failing_clients, $carried_fields
)
SELECT
    {day:Date}, {build:UInt64}, url, place.1, place.2,
    seen.* EXCEPT url REPLACE (
        if(outcome = '', 'unmeasured', outcome) AS outcome, if(last_answer = '', 'unmeasured', last_answer) AS last_answer,
        if(era = '', 'unknown', era) AS era
    )
FROM (
    SELECT url, (host, provider) AS place FROM work_endpoints WHERE build = {build:UInt64}
    UNION ALL
    SELECT url, argMax((host, provider), (added_at, host, provider)) FROM listings
    WHERE toDate(added_at) <= {day:Date}
        AND (retired_at IS NULL OR retired_at > greatest(added_at, toDateTime64({day:Date}, 3, 'UTC')))
        AND url NOT IN (SELECT url FROM work_endpoints WHERE build = {build:UInt64})
    GROUP BY url
) AS present
LEFT JOIN (
    WITH
        argMaxIf(o.last_answer, day, o.last_answer != '') AS answer,
        -- What was learned of a login holds only until the server opens, closes or changes its kind of login.
        argMax(o.gated, day) AS closed,
        argMax(o.auth_kind, day) AS last_kind,
        if(last_kind = 'none', closed AND answer != 'degraded', NOT closed) AS kind_outdated,
        NOT closed OR last_kind != 'oauth' AS oauth_outdated,
        argMaxIf(o.login_failing_clients, day, login_judged_in IS NOT NULL) AS locked_out,
        arrayDistinct(arrayConcat(
            argMax(o.findings, day),
            if(last_answer = 'down', [], argMaxIf(answer_findings, day, o.last_answer != '')),
            arrayFilter(
                code -> ifNull(closed, true) OR NOT match(code, '^(oauth|challenge|login)_'),
                arrayConcat(argMaxIf(deep_findings, day, deep), argMaxIf(review_findings, day, reviewed))
            )
        )) AS noted
    SELECT
        url,
        toNullable(argMax(o.checked_at, day)) AS checked_at,
        toString(argMax(o.outcome, day)) AS outcome,
        -- An endpoint that is down keeps its last answer for 3 more days, so that a short outage moves no share.
        if(maxIf(day, o.last_answer != '') >= {day:Date} - 3, toString(answer), outcome) AS last_answer,
        argMax(o.reason, day) AS reason,
        -- `login_broken` follows from the list of clients alone, so that the two always agree.
        arraySort(arrayConcat(if(empty(locked_out), [], ['login_broken']), arrayFilter(one -> one != 'login_broken', noted))) AS findings,
        ifNull(argMax(o.era, day), '') AS era,
        argMax(o.sdk, day),
        if(kind_outdated, NULL, last_kind),
        if(oauth_outdated, NULL, argMax(o.oauth_pkce, day)),
        if(oauth_outdated, NULL, argMax(o.oauth_client_id_metadata, day)),
        if(oauth_outdated, NULL, argMax(o.oauth_registration, day)),
        if(oauth_outdated, NULL, argMax(o.identity_provider, day)),
        if(last_answer = 'up', argMaxIf(o.working_clients, day, notEmpty(o.working_clients)), []),
        locked_out,
        $latest_by_day
    FROM day_observations AS o
    WHERE build IN {week:Array(UInt64)}
    GROUP BY url
) AS seen USING url
-- Splitting so many aggregates into buckets costs more than it saves, until there are many endpoints.
SETTINGS group_by_two_level_threshold_bytes = 1000000000, max_block_size = 4096
