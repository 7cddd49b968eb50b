-- Those of a fleet's rounds that have closed.
SELECT round, planned
FROM plans
WHERE toUnixTimestamp(round) IN {rounds:Array(UInt32)} AND closes_at <= toDateTime64({now:Float64}, 3, 'UTC')
ORDER BY round
