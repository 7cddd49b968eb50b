-- A provider is down in a round when at least 3 of its working endpoints fail, and they are more than half of
-- those with a verdict. It is back when half pass. An endpoint is working once it has passed in the last 7 days.
INSERT INTO day_incidents (day, build, provider, started_at, ended_at, endpoints, failed_rounds)
WITH
    judged AS (
        SELECT
            provider, passed_rounds, failed_rounds,
            url IN (SELECT url FROM day_verdicts WHERE build IN {week:Array(UInt64)} AND day < {day:Date} AND passed > 0)
                AS worked_before
        FROM day_verdicts
        WHERE build = {build:UInt64}
    ),
    still_open AS (SELECT * FROM day_incidents WHERE build = {carried:UInt64} AND ended_at IS NULL),
    suspects AS (
        SELECT provider FROM day_verdicts WHERE build = {build:UInt64} AND failed > 0 GROUP BY provider HAVING count() >= 3
        UNION ALL
        SELECT provider FROM still_open
    ),
    states AS (
        SELECT provider, started_at AS round, endpoints AS failing, failed_rounds AS weight FROM still_open
        UNION ALL
        SELECT provider, round, countIf(n > length(passed_rounds)) AS failing, failing * 2 > count() AS weight
        FROM judged
        ARRAY JOIN arrayConcat(passed_rounds, failed_rounds) AS round, arrayEnumerate(arrayConcat(passed_rounds, failed_rounds)) AS n
        WHERE provider IN suspects AND (worked_before OR (notEmpty(passed_rounds) AND round >= passed_rounds[1]))
        GROUP BY provider, round
        HAVING failing >= 3 OR weight = 0
    )
SELECT
    {day:Date}, {build:UInt64}, provider,
    run[1].1,
    if(run[-1].2 = 0, run[-1].1, NULL),
    arrayMax(entry -> if(entry.2 = 0, 0, entry.3), run),
    arraySum(entry -> entry.2, run) AS fails
FROM (SELECT provider, arraySort(groupArray((round, weight, failing))) AS history FROM states GROUP BY provider)
ARRAY JOIN arrayReverseSplit(entry -> entry.2 = 0, history) AS run
WHERE fails > 0
