-- How long the passing check took, for each of `urls` in the round at the same position of `rounds`.
SELECT url, total_ms
FROM raw_checks
WHERE url IN {urls:Array(String)} AND round IN (SELECT toDateTime(arrayJoin({rounds:Array(UInt32)}), 'UTC'))
    AND toUInt32(round) = {rounds:Array(UInt32)}[indexOf({urls:Array(String)}, url)] AND outcome IN ('up', 'gated')
ORDER BY url, attempt DESC, precedence DESC
LIMIT 1 BY url
