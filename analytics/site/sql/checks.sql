-- Only analysed rounds: until then nobody knows whether a failure was ours.
SELECT round, region, attempt, checked_at, outcome, reason, detail, total_ms
FROM raw_checks
WHERE url = {url:String} AND round BETWEEN {since:DateTime('UTC')} AND {until:DateTime('UTC')}
ORDER BY round DESC, attempt DESC, precedence DESC
LIMIT 1 BY round, attempt
LIMIT {limit:UInt32}
