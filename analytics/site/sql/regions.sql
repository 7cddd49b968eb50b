-- Says how each region fared in the rounds that one endpoint passed, using only checks that count.
-- `failures` is the number of those rounds that the region has failed since it last passed.
WITH judged AS (
    SELECT passed_rounds, uncounted FROM day_verdicts
    WHERE day >= toDate({since:DateTime('UTC')}) AND build IN {builds:Array(UInt64)} AND url = {url:String}
)
SELECT
    toString(region) AS region, max(round) AS checked_at, maxIf(round, passed) AS passed_at,
    arrayCount(failed_at -> failed_at > passed_at, groupUniqArrayIf(round, NOT passed)) AS failures
FROM (
    SELECT round, region, outcome, outcome IN ('up', 'gated') AS passed
    FROM raw_checks
    WHERE url = {url:String} AND round >= {since:DateTime('UTC')}
        AND round IN (SELECT arrayJoin(passed_rounds) FROM judged)
        AND (round, attempt) NOT IN (SELECT lost.1, lost.2 FROM judged ARRAY JOIN uncounted AS lost)
    ORDER BY precedence DESC
    LIMIT 1 BY round, attempt
)
WHERE outcome != 'unmeasured'
GROUP BY region
ORDER BY region
