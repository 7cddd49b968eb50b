-- Digests that change when a row arrives for one of the day's closed rounds, and not for an open one:
-- of them all, and of those up to the last round of the build that is shown.
WITH closed AS ($closed_rounds)
SELECT sum(digest) AS now, sumIf(digest, round <= (SELECT max(round) FROM day_rounds WHERE build = {shown:UInt64})) AS as_shown
FROM (
    SELECT round, cityHash64(url, round, inserted_at, precedence) AS digest FROM raw_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
    UNION ALL
    SELECT round, cityHash64(round, inserted_at) FROM raw_planned_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
)
