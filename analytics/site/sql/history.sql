-- Only the lead URL gets daily counts. A watched server can have thousands of unmeasured rounds a day, so only
-- the latest are named.
WITH if(url = {lead:String}, h.days, []) AS own_days
SELECT
    url, arrayMap(one -> (one.1, one.2, one.3, length(one.4)), own_days) AS days,
    arraySlice(arrayReverseSort(arrayFlatten(own_days.4)), 1, 100) AS lately_unmeasured,
    outages, causes, retired_in, tools_changed_on
FROM day_histories AS h
WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
LIMIT 1 BY url
