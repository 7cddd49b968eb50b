-- Of the checks that count: pass if any passed, else fail if any failed. Any other planned round is unmeasured.
-- Failures that did not settle their round are among the uncounted.
INSERT INTO day_verdicts (
    day, build, url, host, provider, passed_rounds, failed_rounds, unmeasured_rounds,
    raw_passed, raw_failed, first_passed, first_failed, uncounted, unmeasured_reason
)
SELECT
    {day:Date}, {build:UInt64}, url, host, provider, passes, fails,
    arraySort(arrayExcept(planned, arrayConcat(passes, fails))),
    length(raw_passes), length(arrayExcept(raw_fails, raw_passes)), first_passed, first_failed,
    arraySort(uncounted), if(last_lost.1 > greatest(passes[-1], fails[-1]), last_lost.3, '')
FROM (
    WITH key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64}) AS counts
    SELECT
        endpoint,
        arrayDistinct(groupArray(round)) AS planned,
        arrayCompact(arraySort(groupArrayIf(round, passed AND counts))) AS passes,
        arrayExcept(arrayCompact(arraySort(groupArrayIf(round, failed AND counts))), passes) AS fails,
        arrayDistinct(groupArrayIf(round, passed)) AS raw_passes,
        arrayDistinct(groupArrayIf(round, failed)) AS raw_fails,
        countIf(attempt = 1 AND passed AND counts) AS first_passed,
        countIf(attempt = 1 AND failed AND counts) AS first_failed,
        groupArrayIf((round, attempt), NOT counts) AS uncounted,
        maxIf(
            (round, attempt, if(passed OR failed, 'not_counted', toString(reason))),
            NOT is_plan_entry AND NOT ((passed OR failed) AND counts)
        ) AS last_lost
    FROM work_checks
    WHERE build = {build:UInt64}
    GROUP BY endpoint
) AS judged
JOIN (SELECT * FROM work_endpoints WHERE build = {build:UInt64}) AS named USING endpoint
