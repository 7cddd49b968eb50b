-- Gives each endpoint's verdict for each planned round. It is `pass` if a counted check passed, otherwise
-- `fail` if a counted check failed, and otherwise `unmeasured`. Failures that were too few to decide their
-- round are already marked as uncounted.
INSERT INTO day_verdicts (
    day, build, url, host, provider, passed_rounds, failed_rounds, unmeasured_rounds,
    raw_passed, raw_failed, first_passed, first_failed, uncounted, unmeasured_reason,
    passed_seconds, failed_seconds, squared_seconds, raw_passed_seconds, raw_failed_seconds, first_passed_seconds, first_failed_seconds
)
WITH
    (times -> arrayCompact(arraySort(times))) AS in_order,
    (SELECT (groupArray(toUInt32(round)), groupArray(round_seconds)) FROM plans WHERE toDate(round) BETWEEN {day:Date} - 1 AND {day:Date}) AS known,
    (times -> arrayMap(at -> toUInt64(transform(toUInt32(at), known.1, known.2, 0)), times)) AS lengths,
    arrayExcept(failures, passes) AS fails,
    in_order(arrayExcept(arrayConcat(rounds, lost.round), arrayConcat(passes, failures))) AS unmeasured,
    arrayExcept(in_order(arrayFilter((at, did) -> did, lost.round, lost.passed)), passes) AS lost_passes,
    arrayFilter((at, did) -> did, lost.round, lost.failed) AS lost_failures,
    arrayExcept(arrayConcat(fails, arrayIntersect(unmeasured, lost_failures)), lost_passes) AS raw_fails
SELECT
    {day:Date}, {build:UInt64}, url, host, provider, passes, fails, unmeasured,
    length(passes) + length(lost_passes),
    length(raw_fails),
    length(first_passes), length(first_fails),
    arrayFilter((check, did_pass, did_fail) -> did_pass OR did_fail, arrayZip(lost.round, lost.attempt), lost.passed, lost.failed),
    multiIf(
        lost[-1].round <= greatest(passes[-1], fails[-1]), '',
        lost[-1].passed OR lost[-1].failed, 'not_counted',
        lost[-1].reason
    ),
    arraySum(lengths(passes)), arraySum(lengths(fails)), arraySum(seconds -> seconds * seconds, lengths(arrayConcat(passes, fails))),
    arraySum(lengths(arrayConcat(passes, lost_passes))), arraySum(lengths(raw_fails)), arraySum(lengths(first_passes)), arraySum(lengths(first_fails))
FROM (SELECT endpoint, url, host, provider, rounds FROM work_endpoints WHERE build = {build:UInt64}) AS named
LEFT JOIN (
    WITH (passed OR failed) AND key NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64}) AS counts
    SELECT
        endpoint,
        in_order(groupArrayIf(round, passed AND counts)) AS passes,
        in_order(groupArrayIf(round, failed AND counts)) AS failures,
        groupArrayIf(round, attempt = 1 AND passed AND counts) AS first_passes,
        groupArrayIf(round, attempt = 1 AND failed AND counts) AS first_fails,
        arraySort(groupArrayIf((round, attempt, passed, failed, reason), NOT counts))
            ::Array(Tuple(round DateTime('UTC'), attempt UInt8, passed Bool, failed Bool, reason String)) AS lost
    FROM work_checks
    WHERE build = {build:UInt64}
    GROUP BY endpoint
) AS judged USING endpoint
