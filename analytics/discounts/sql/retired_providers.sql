-- Finds which of the given providers had no endpoint left in the catalog at the day's end, and since when.
SELECT provider, toUInt32(max(assumeNotNull(retired_at))) FROM ($listed_spans)
WHERE provider IN {providers:Array(String)} AND toDate(added_at) <= {day:Date}
GROUP BY provider
HAVING min(ifNull(toDate(retired_at) <= {day:Date}, false))
