-- Lists the endpoints that have used part of their allowance for storing tool lists. This is read separately,
-- because the allowance can take longer to refill than the period from which hints are rebuilt.
SELECT url, toUnixTimestamp(max(paid_off_at))
FROM raw_tool_lists
WHERE paid_off_at > toDateTime({now:UInt32}) AND round <= toDateTime({now:UInt32})
GROUP BY url
