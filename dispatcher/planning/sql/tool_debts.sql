-- The endpoints whose credit for tool lists is not full. A debt can outlast the checks that are recalled.
SELECT url, toUnixTimestamp(max(paid_off_at))
FROM raw_tool_lists
WHERE paid_off_at > toDateTime({now:UInt32}) AND round <= toDateTime({now:UInt32})
GROUP BY url
