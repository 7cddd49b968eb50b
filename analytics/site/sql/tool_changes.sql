SELECT round, compared, added, removed, reworded, schema_changed, digits_only
FROM day_tool_changes
WHERE day IN {days:Array(Date)} AND build IN {builds:Array(UInt64)} AND url = {url:String}
ORDER BY round DESC
LIMIT {limit:UInt32}
