-- The days whose raw rows are past their time, by the clock and by the store's own history: the fleet must have
-- measured on that many later days. So a clock that jumps ahead deletes nothing.
-- Time runs from the last insert, so that history which was only just imported is kept as long.
WITH (SELECT groupUniqArray(day) FROM analysed_days WHERE rounds > 0) AS measured
SELECT day
FROM (
    SELECT toDate(round) AS day, max(inserted_at) AS last FROM raw_checks WHERE day < {before:Date} GROUP BY day
    UNION ALL
    SELECT toDate(round) AS day, max(inserted_at) FROM raw_planned_checks WHERE day < {before:Date} GROUP BY day
)
GROUP BY day
HAVING max(last) < {before:Date}
    AND arrayCount(later -> later > greatest(day, toDate(max(last))), assumeNotNull(measured)) >= {days:UInt32}
