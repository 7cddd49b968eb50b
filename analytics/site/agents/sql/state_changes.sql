-- The last day on which each endpoint's state changed: it ended the day in another, or both passed and failed in it.
-- A login that breaks or is mended changes the state too, and so does the finding `sessions_not_shared`.
-- The first day that is looked at counts as a change.
SELECT url, max(since)
FROM (
    SELECT url, if(count() > 1, arrayReverseSort(groupArray(last_day))[2] + 1, min(first_day)) AS since
    FROM (
        SELECT url, min(day) AS first_day, max(day) AS last_day
        FROM day_census_endpoints WHERE build IN {builds:Array(UInt64)}
        GROUP BY url, outcome, login_failing_clients, has(findings, 'sessions_not_shared')
    )
    GROUP BY url
    UNION ALL
    SELECT url, day FROM day_verdicts
    WHERE build IN {builds:Array(UInt64)} AND notEmpty(passed_rounds) AND notEmpty(failed_rounds)
    UNION ALL
    SELECT url, day FROM day_login_changes WHERE build IN {builds:Array(UInt64)}
)
GROUP BY url
