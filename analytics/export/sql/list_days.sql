-- The day that holds each tool list: the first whose figures refer to it for an endpoint that has not opted out.
CREATE OR REPLACE TEMPORARY TABLE list_days ENGINE = Memory AS
SELECT tool_hash, min(day) AS day
FROM (
    SELECT day, url, assumeNotNull(tool_hash) AS tool_hash FROM day_census_endpoints WHERE build IN {builds:Array(UInt64)}
    UNION ALL
    SELECT day, url, arrayJoin([from_hash, to_hash]) FROM day_tool_changes WHERE build IN {builds:Array(UInt64)}
)
WHERE url NOT IN (SELECT name FROM hidden WHERE kind = 'url') AND tool_hash IN (SELECT tool_hash FROM raw_tool_lists)
GROUP BY tool_hash
