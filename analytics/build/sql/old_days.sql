-- Finds the days whose raw rows are old enough to delete. The fleet must also have measured on that many
-- later days, so a clock that jumps ahead deletes nothing. Age is counted from the last insert, so that
-- history which was only just imported is kept for the full time.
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
