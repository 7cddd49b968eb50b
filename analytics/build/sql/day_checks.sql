-- A digest that changes when a row arrives for one of the day's closed rounds, and not for an open one.
WITH closed AS ($closed_rounds)
SELECT sum(digest)
FROM (
    SELECT cityHash64(round, inserted_at, precedence) AS digest FROM raw_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
    UNION ALL
    SELECT cityHash64(round, inserted_at) FROM raw_planned_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
)
