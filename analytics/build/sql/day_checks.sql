-- Counts the checks and plans of the day's closed rounds, and gives a digest that changes when they do. A
-- build must take in at least that many rows. `server` names the ClickHouse server that answered.
WITH closed AS ($closed_rounds)
SELECT
    countIf(is_check) AS checks,
    countIf(NOT is_check) AS plans,
    sum(row) AS digest,
    $server AS server
FROM (
    SELECT true AS is_check, cityHash64(url, round, attempt, inserted_at, precedence, toInt8(outcome)) AS row FROM raw_checks FINAL
    WHERE toDate(round) = {day:Date} AND round IN closed
    UNION ALL
    SELECT false, cityHash64(round, inserted_at) FROM raw_planned_checks FINAL
    WHERE toDate(round) = {day:Date} AND round IN closed
)
SETTINGS do_not_merge_across_partitions_select_final = 1
