-- Each region's part in each of a build's rounds, with the latest decision that the operator or the dispatcher made on it.
-- `decided` is the cause of the discount. It is empty if the round was restored, and null if there is no decision.
SELECT round, region, planned, tries, every, decided, operator_reason
FROM (
    SELECT round, toString(region) AS region, max(firsts) AS planned
    FROM (
        SELECT round, region, countIf(attempt = 1) AS firsts FROM work_checks WHERE build = {build:UInt64} GROUP BY round, region
        UNION ALL
        SELECT round, region, count() FROM work_endpoints ARRAY JOIN rounds AS round, regions AS region
        WHERE build = {build:UInt64} GROUP BY round, region
    )
    GROUP BY round, region
) AS checked
JOIN (SELECT round, tries, every FROM plans WHERE toDate(round) BETWEEN {day:Date} - 1 AND {day:Date}) AS planned_rounds USING round
LEFT JOIN (
    SELECT
        round, region, argMax(if(discounted, toString(cause), ''), decided_at) AS decided,
        if(argMax(cause, decided_at) = 'operator', argMax(reason, decided_at), NULL) AS operator_reason
    FROM decisions
    WHERE toDate(round) BETWEEN {day:Date} - 1 AND {day:Date}
    GROUP BY round, region
) AS overruled USING (round, region)
ORDER BY round, region
SETTINGS join_use_nulls = 1
