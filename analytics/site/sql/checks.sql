-- Only analysed rounds: until then nobody knows whether a failure was ours.
SELECT
    url, round, region, attempt, checked_at, outcome, reason, detail, redirect_target, total_ms $more_columns,
    $is_uncounted AS uncounted, $used_login AS used_login
FROM raw_checks AS t
WHERE url IN {urls:Array(String)} AND round BETWEEN {since:DateTime('UTC')} AND {until:DateTime('UTC')}
ORDER BY round DESC, url, attempt DESC, precedence DESC
LIMIT 1 BY url, round, attempt
LIMIT {limit:UInt32}
