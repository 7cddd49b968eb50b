-- Those of a fleet's rounds that have closed. Each waits a minute at most for its verdicts, without which a
-- failure of ours would be shown as a server's.
WITH toDateTime(arrayMin({rounds:Array(UInt32)}), 'UTC') AS first
SELECT round, planned, (SELECT count() FROM endpoint_intervals) AS any_watched
FROM plans
WHERE round >= first AND toUnixTimestamp(round) IN {rounds:Array(UInt32)} AND closes_at <= toDateTime64({now:Float64}, 3, 'UTC')
    AND (planned = 0 OR round <= (SELECT max(round) FROM rounds WHERE day >= toDate(first) AND every = 0) OR closes_at <= toDateTime64({now:Float64} - 60, 3, 'UTC'))
ORDER BY round
