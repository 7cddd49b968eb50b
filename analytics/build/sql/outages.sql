-- Splits each endpoint's verdicts after every pass. A row of fails still open from the last day with rounds comes first,
-- as one entry that weighs as many rounds as it had.
INSERT INTO day_outages (day, build, url, started_at, ended_at, reason, failed_rounds)
WITH
    still_open AS (SELECT * FROM day_outages WHERE build = {carried:UInt64} AND ended_at IS NULL),
    judged AS (
        SELECT * FROM day_verdicts
        WHERE build = {build:UInt64} AND (failed > 0 OR url IN (SELECT url FROM still_open))
    ),
    runs AS (
        SELECT
            url,
            run[1].1 AS started_at,
            if(run[-1].2 = 0, run[-1].1, NULL) AS ended_at,
            arraySum(entry -> entry.2, run) AS fails
        FROM (
            SELECT url, arraySort(groupArrayArray(entries)) AS history
            FROM (
                SELECT url, [(started_at, failed_rounds)] AS entries FROM still_open
                UNION ALL
                SELECT url, arrayConcat(arrayMap(r -> (r, 0), passed_rounds), arrayMap(r -> (r, 1), failed_rounds))
                FROM judged
            )
            GROUP BY url
        )
        ARRAY JOIN arrayReverseSplit(entry -> entry.2 = 0, history) AS run
        WHERE fails >= 2 OR ended_at IS NULL
    ),
    reasons AS (
        SELECT cityHash64(url) AS endpoint, started_at, toString(reason) AS reason FROM still_open
        UNION ALL
        SELECT endpoint, round, toString(argMin(reason, attempt))
        FROM work_checks
        WHERE build = {build:UInt64} AND failed
            AND endpoint NOT IN (SELECT cityHash64(url) FROM judged WHERE passed = 0 AND url IN (SELECT url FROM still_open))
            AND key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
        GROUP BY endpoint, round
    )
SELECT {day:Date}, {build:UInt64}, url, runs.started_at, ended_at, reason, fails
FROM runs
LEFT JOIN reasons ON reasons.endpoint = cityHash64(runs.url) AND reasons.started_at = runs.started_at
