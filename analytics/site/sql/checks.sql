-- Returns checks of the given URLs, the latest first. Callers ask only for analysed rounds, because until
-- then nobody knows whether a failure was our fault.
SELECT
    url, round, region, attempt, checked_at, outcome, reason, detail, redirect_target, total_ms $more_columns,
    (url, round, attempt) IN (
        SELECT url, lost.1, lost.2 FROM day_verdicts ARRAY JOIN uncounted AS lost
        WHERE day BETWEEN toDate({since:DateTime('UTC')}) AND toDate({until:DateTime('UTC')})
            AND build IN {builds:Array(UInt64)} AND url IN {urls:Array(String)}
    ) AS uncounted,
    (round, region) IN (
        SELECT round, region FROM day_rounds
        WHERE day BETWEEN toDate({since:DateTime('UTC')}) AND toDate({until:DateTime('UTC')})
            AND build IN {builds:Array(UInt64)} AND discounted
    ) AS is_discounted,
    $used_login AS used_login
FROM raw_checks AS t
WHERE url IN {urls:Array(String)} AND round BETWEEN {since:DateTime('UTC')} AND {until:DateTime('UTC')}
ORDER BY round DESC, url, attempt DESC, precedence DESC
LIMIT 1 BY url, round, attempt
LIMIT {limit:UInt32}
