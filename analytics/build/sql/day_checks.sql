-- The rows of the day's closed rounds: how many a build must at least take in, and a digest that changes with them.
-- The same for the rounds that the shown build reaches to, and the server that says so.
WITH
    closed AS ($closed_rounds),
    assumeNotNull((SELECT max(round) FROM day_rounds WHERE build = {shown:UInt64})) AS last_shown
SELECT
    countIf(is_check) AS checks,
    countIf(NOT is_check) AS plans,
    sum(row) AS digest,
    sumIf(row, round <= last_shown) AS shown_digest,
    countIf(is_check AND round <= last_shown) = assumeNotNull((SELECT count() FROM work_checks WHERE build = {shown:UInt64})) AS still_staged,
    toUInt32(last_shown) AS shown_round,
    $server AS server
FROM (
    SELECT true AS is_check, round, cityHash64(url, round, attempt, inserted_at, precedence, toInt8(outcome)) AS row FROM raw_checks FINAL
    WHERE toDate(round) = {day:Date} AND round IN closed
    UNION ALL
    SELECT false, round, cityHash64(round, inserted_at) FROM raw_planned_checks FINAL
    WHERE toDate(round) = {day:Date} AND round IN closed
)
SETTINGS do_not_merge_across_partitions_select_final = 1
