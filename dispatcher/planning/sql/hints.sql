-- What recent rounds say of each endpoint, in the order of the fields of a hint.
-- Duplicates of a row change none of these, so the raw tables will do.
-- A round after `now` was dated by a wrong clock, and would pass for the latest until that date.
WITH stored AS
(
    -- A check also has the hash of a list that was not kept. Old lists are many, so only recent hashes are sought.
    SELECT tool_hash FROM raw_tool_lists
    WHERE tool_hash IN (SELECT assumeNotNull(tool_hash) FROM raw_checks WHERE round >= toDateTime({since:UInt32}))
)
SELECT
    url, if(last_era = '', 'unknown', last_era),
    if(ifNull(last_tool_hash, '') IN stored, last_tool_hash, NULL),
    passing, leaves_session, last_address, deep_at, planned_at, checked_in, turns
FROM
(
    SELECT url, toUnixTimestamp(max(round)) AS planned_at, count() AS turns
    FROM raw_planned_checks
    WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
    GROUP BY url
) AS planned
LEFT JOIN
(
    SELECT
        url,
        argMax(if(era = 'modern' AND outcome = 'degraded', 'unknown', toString(era)),
            (era != 'unknown' OR outcome = 'degraded', checked_at)) AS last_era,
        argMax(tool_hash, checked_at) AS last_tool_hash,
        argMaxIfOrNull(toBool(outcome IN ('up', 'gated')), checked_at, outcome != 'unmeasured') AS passing,
        toBool(ifNull(argMax(session_issued AND era = 'handshake' AND protocol_version < '2025-06-18',
            if(session_issued IS NULL OR protocol_version IS NULL, NULL, checked_at)), false)) AS leaves_session,
        argMax(address, checked_at) AS last_address,
        toUnixTimestamp(maxIf(round, deep AND outcome != 'unmeasured')) AS deep_at,
        toUnixTimestamp(max(round)) AS checked_in
    FROM raw_checks
    WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
    GROUP BY url
) AS seen USING url
-- In order and in small blocks, a million endpoints take a third of the memory.
SETTINGS optimize_aggregation_in_order = 1, max_block_size = 8192, join_algorithm = 'full_sorting_merge'
