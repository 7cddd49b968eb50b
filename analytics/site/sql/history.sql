SELECT url, if(url = {lead:String}, h.days, []) AS days, outages, retired_in, tools_changed_on
FROM day_histories AS h
WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
LIMIT 1 BY url
