-- Returns the latest changes to the tools of some URLs, each within its own period. With `fold`, consecutive
-- changes that touch only digits in the same tools are one run. A run leads from its first list to its last.
-- The columns are the fields of Change in order, and then the number of all changes.
SELECT url, run[-1].1 AS round, run[1].1 AS since, length(run) AS count, run[1].3, run[-1].4, run[1].2 != 0, sum(count) OVER ()
FROM (
    WITH indexOf({urls:Array(String)}, url) AS position
    SELECT url, arraySort(one -> one.1, groupArray((round, if(digits_only, cityHash64(reworded, schema_changed), 0), from_hash, to_hash))) AS changes
    FROM day_tool_changes
    WHERE day IN {days:Array(Date)} AND build IN {builds:Array(UInt64)} AND url IN {urls:Array(String)}
        AND toUInt32(round) BETWEEN {starts:Array(UInt32)}[position] AND {ends:Array(UInt32)}[position]
    GROUP BY url
)
ARRAY JOIN arraySplit(
    (one, before) -> NOT {fold:Bool} OR one.2 = 0 OR one.2 != before, changes, arrayShiftRight(changes.2, 1)
) AS run
ORDER BY round DESC, url
LIMIT {limit:UInt32}
