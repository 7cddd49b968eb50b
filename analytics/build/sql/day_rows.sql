-- What a build must at least take in, and the server that it begins on.
WITH closed AS ($closed_rounds)
SELECT
    $server AS server,
    (SELECT count() FROM raw_checks FINAL WHERE toDate(round) = {day:Date} AND round IN closed) AS stored_checks,
    (SELECT count() FROM raw_planned_checks FINAL WHERE toDate(round) = {day:Date} AND round IN closed) AS stored_plans
SETTINGS do_not_merge_across_partitions_select_final = 1
