SELECT round, from_hash, to_hash, digits_only
FROM day_tool_changes
WHERE day IN {days:Array(Date)} AND build IN {builds:Array(UInt64)} AND url = {url:String}
ORDER BY round DESC
