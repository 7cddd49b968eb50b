-- The endpoints behind each value of one dimension, counted as in the census.
WITH $value_functions
SELECT value, groupArray(cityHash64(url))
FROM day_census_endpoints
ARRAY JOIN [$entry] AS entry
ARRAY JOIN entry.3 AS value
WHERE build = {latest:UInt64} AND entry.2
GROUP BY value
