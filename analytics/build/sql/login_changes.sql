-- Finds each round in which the official clients that cannot log in to a server changed. What the previous 30
-- days last found is added as one check at time zero. A login that is broken at its first review is a change too.
INSERT INTO day_login_changes (day, build, url, round, from_clients, to_clients)
WITH troubled AS (
    SELECT url FROM day_observations WHERE build IN {month:Array(UInt64)} AND notEmpty(login_failing_clients)
    UNION ALL
    SELECT url FROM raw_checks WHERE toDate(round) = {day:Date} AND notEmpty(login_failing_clients)
)
SELECT {day:Date}, {build:UInt64}, url, judged_in, before, clients
FROM (
    SELECT url, judged_in, clients, lag(clients) OVER (PARTITION BY url ORDER BY judged_in) AS before
    FROM (
        SELECT url, round AS judged_in, arraySort(CAST(argMax(login_failing_clients, attempt), 'Array(String)')) AS clients
        FROM raw_checks FINAL
        WHERE url IN troubled AND $counted_checks AND $judges_login
        GROUP BY url, round
        UNION ALL
        SELECT url, toDateTime(0, 'UTC'), CAST(argMax(login_failing_clients, day), 'Array(String)')
        FROM day_observations
        WHERE build IN {month:Array(UInt64)} AND day < {day:Date} AND login_judged_in IS NOT NULL AND url IN troubled
        GROUP BY url
    )
)
WHERE judged_in > 0 AND before != clients
SETTINGS do_not_merge_across_partitions_select_final = 1
