SELECT round, from_hash, to_hash
FROM day_tool_changes
WHERE day IN {days:Array(Date)} AND build IN {builds:Array(UInt64)} AND url = {url:String} AND round IN ({since:DateTime('UTC')}, {until:DateTime('UTC')})
