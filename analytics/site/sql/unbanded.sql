-- Counts the endpoints that are in the census but have no uptime, and those that have an uptime but have left
-- the census.
SELECT countIf(counted AND NOT banded) AS without_band, countIf(banded AND NOT counted) AS gone
FROM (
    SELECT max(kind = 1) AS counted, max(kind = 2) AS banded
    FROM (
        SELECT url, 1 AS kind FROM day_census_endpoints WHERE build = {latest:UInt64}
        UNION ALL
        SELECT url, 2 FROM day_uptime WHERE build = {latest:UInt64} AND band IS NOT NULL
    )
    GROUP BY url
)
