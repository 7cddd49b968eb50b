-- The columns are a key and the fields of Tally, in order.
SELECT
    reinterpretAsUInt64(SHA256(url)) AS key, toUInt32(sum(passes)), toUInt32(sum(fails)), toUInt32(sum(unmeasured)),
    toUInt32(countIf(outage_start > 0)), toUInt32(max(outage_start)), toUInt32(sum(changes))
FROM (
    SELECT url, passed AS passes, failed AS fails, length(unmeasured_rounds) AS unmeasured, 0 AS outage_start, 0 AS changes
    FROM day_verdicts WHERE build = {build:UInt64}
    UNION ALL
    SELECT url, 0, 0, 0, toUInt32(started_at), 0 FROM day_outages WHERE build = {build:UInt64} AND failed_rounds >= 2
    UNION ALL
    SELECT url, 0, 0, 0, 0, 1 FROM day_tool_changes WHERE build = {build:UInt64}
)
GROUP BY key
ORDER BY key
