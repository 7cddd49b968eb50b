-- Copies the checks of the day's closed rounds, so that discounts and verdicts are made from the same checks.
INSERT INTO work_checks (
    build, endpoint, round, region, attempt, passed, failed, replied, silent, witnessed, plain_reply,
    reason, platform, total_ms, era, tool_hash, access, last_region, control_reply, control_genuine
)
WITH
    closed AS ($closed_rounds),
    -- An imported check may have statuses and no timings.
    first_byte_ms IS NULL AND arrayAll(status -> status IS NULL, statuses) AS no_http,
    -- An imported reason that Muster does not know may or may not mean that no reply came. Such a check can
    -- be part of a mass failure, but needs no evidence that our network worked.
    outcome = 'down' AND no_http AND reason NOT IN {known:Array(String)} AS is_unexplained,
    -- If a sleeping server took the request and answered a later try, our network reached it all along. A
    -- pass from another region on the second try proves that only if the first check completed a TLS
    -- handshake, since the first region's network may have been at fault.
    woken AS (
        SELECT url, round, region, attempt FROM raw_checks
        WHERE $in_scope AND has(findings, 'slow_to_wake')
    ),
    reason IN ('read_timeout', 'waking_up', 'server_error') AND (
        (url, round, region) IN (SELECT url, round, region FROM woken)
        OR (url, round) IN (SELECT url, round FROM woken WHERE attempt > 2)
        OR (ifNull(tls_version, '') != '' AND (url, round) IN (SELECT url, round FROM woken))
    ) AS was_asleep,
    is_unexplained OR (outcome IN ('down', 'unmeasured') AND no_http AND reason IN {silent:Array(String)} AND NOT was_asleep) AS is_silent,
    NOT is_silent AND reason NOT IN {no_contact:Array(String)} AS has_reply,
    reason = 'connection_refused' OR (startsWith(url, 'http://') AND certificate_expires_at IS NULL) AS without_tls
SELECT
    {build:UInt64}, cityHash64(url), round, region, attempt,
    outcome IN ('up', 'gated'),
    outcome IN ('degraded', 'down'),
    has_reply AND outcome != 'unmeasured',
    is_silent,
    witnessed OR is_unexplained,
    if(
        has_reply AND NOT was_asleep AND without_tls AND outcome NOT IN ('up', 'degraded'),
        -- The lowest bit keeps the hash from being 0, and the next one marks a 401.
        toUInt32(4 * cityHash64(reason, ifNull(statuses[1], 0), ifNull(server_header, '')) + if(ifNull(statuses[1], 0) = 401, 3, 1)),
        0
    ),
    reason, ifNull(platform, ''), total_ms,
    if(era = 'unknown', '', toString(era)),
    ifNull(tool_hash, ''),
    -- A server that throttled the check may not have come to ask for its login.
    multiIf(outcome = 'gated', ifNull(nullIf(auth_kind, 'none'), 'unknown'), outcome = 'up' AND NOT has(findings, 'throttled') AND NOT logged_in, 'none', ''),
    last_region, ifNull(control_reply, 0), control_genuine
FROM raw_checks FINAL
WHERE $in_scope AND round IN closed AND ($wanted_tries)
SETTINGS do_not_merge_across_partitions_select_final = 1
