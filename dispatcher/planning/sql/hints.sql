-- Each endpoint's last check of each sort, oldest first. Earlier ones of a sort teach a hint nothing more.
-- A round after `now` was dated by a wrong clock, and would pass for the latest until that date.
WITH stored AS
(
    -- A check also has the hash of a list that was not kept. Old lists are many, so only recent hashes are sought.
    SELECT tool_hash FROM raw_tool_lists
    WHERE tool_hash IN (SELECT assumeNotNull(tool_hash) FROM raw_checks WHERE round >= toDateTime({since:UInt32}))
)
SELECT
    url, toUnixTimestamp(max(round)), deep, toString(outcome), toString(era),
    if(ifNull(argMax(tool_hash, checked_at) AS last_hash, '') IN stored, last_hash, NULL),
    argMax(reviewed, checked_at), argMax(review_findings, checked_at), auth_kind, leaves_session,
    argMax(address, checked_at)
FROM raw_checks
WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
GROUP BY url, deep, outcome, era, auth_kind, leaves_session, tool_hash IS NULL, address IS NULL
ORDER BY max(checked_at)
-- A million endpoints go through the disk, and not through gigabytes of memory.
SETTINGS max_bytes_before_external_group_by = 200000000, max_bytes_before_external_sort = 200000000, max_block_size = 8192
