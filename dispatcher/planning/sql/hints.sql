-- Lists the checks from which hints are rebuilt, oldest first. Of an endpoint's checks with the same kind of
-- result (`sort`), only the latest is needed. Rounds after `now` were dated by a wrong clock and are ignored.
WITH
    cityHash64(
        url, toInt8(outcome), toInt8(era), ifNull(auth_kind, ''), ifNull(toUInt8(leaves_session), 2),
        tool_hash IS NULL, address IS NULL
    ) AS sort,
    round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32}) AS recent
SELECT
    url, toUnixTimestamp(round), toString(outcome), toString(era),
    -- A check records a hash even if its tool list was not stored, so keep only the hashes of stored lists.
    if(cityHash64(ifNull(tool_hash, '')) IN (SELECT cityHash64(tool_hash) FROM raw_tool_lists), tool_hash, NULL),
    reviewed, review_findings, auth_kind, leaves_session, address
FROM raw_checks
WHERE recent AND cityHash64(sort, checked_at) IN (
    SELECT cityHash64(sort, max(checked_at)) FROM raw_checks WHERE recent GROUP BY sort
)
ORDER BY checked_at
-- Sort on disk, because a million endpoints would otherwise need gigabytes of memory.
SETTINGS max_bytes_before_external_sort = 300000000, max_block_size = 8192
