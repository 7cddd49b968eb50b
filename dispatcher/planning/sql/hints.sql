-- Each endpoint's last check of each sort, oldest first. Earlier ones of a sort teach a hint nothing more.
-- A round after `now` was dated by a wrong clock, and would pass for the latest until that date.
WITH
    cityHash64(
        url, toInt8(outcome), toInt8(era), ifNull(auth_kind, ''), ifNull(toUInt8(leaves_session), 2),
        tool_hash IS NULL, address IS NULL
    ) AS sort,
    round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32}) AS recent
SELECT
    url, toUnixTimestamp(round), toString(outcome), toString(era),
    -- A check also has the hash of a list that was not kept.
    if(cityHash64(ifNull(tool_hash, '')) IN (SELECT cityHash64(tool_hash) FROM raw_tool_lists), tool_hash, NULL),
    reviewed, review_findings, auth_kind, leaves_session, address
FROM raw_checks
WHERE recent AND cityHash64(sort, checked_at) IN (
    SELECT cityHash64(sort, max(checked_at)) FROM raw_checks WHERE recent GROUP BY sort
)
ORDER BY checked_at
-- A million endpoints go through the disk, and not through gigabytes of memory.
SETTINGS max_bytes_before_external_sort = 300000000, max_block_size = 8192
