-- The fleet's closed rounds since it started. A scan beside it has a length of its own.
SELECT round, planned
FROM plans
WHERE round >= toDateTime({since:UInt32})
    AND round_seconds = {seconds:UInt32}
    AND closes_at <= toDateTime64({now:Float64}, 3, 'UTC')
ORDER BY round
