-- A digest that changes when a row arrives for one of the day's closed rounds, and not for an open one.
WITH closed AS (
    SELECT round FROM plans
    WHERE toDate(round) = {day:Date} AND closes_at <= {closed_by:DateTime64(3, 'UTC')} AND toUInt32(round) NOT IN {misdated:Array(UInt32)}
)
SELECT sum(digest)
FROM (
    SELECT cityHash64(round, inserted_at, precedence) AS digest FROM raw_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
    UNION ALL
    SELECT cityHash64(round, inserted_at) FROM raw_planned_checks
    WHERE toDate(round) = {day:Date} AND round IN closed
)
