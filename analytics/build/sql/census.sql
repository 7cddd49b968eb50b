-- field_sql.py gives each dimension as (name, condition, values, population): ('outcome', true, one(outcome), '').
-- The findings have one such entry for each of their populations.
-- An empty value stands for the whole population.
INSERT INTO day_census (day, build, dimension, population, value, endpoints, hosts, providers, endpoint_total, host_total, provider_total)
WITH $value_functions
SELECT {day:Date}, {build:UInt64}, *
FROM (
    SELECT
        dimension, population, value, count() AS endpoints, uniqExact(site) AS hosts, uniqExact(owner) AS providers,
        max(endpoints) OVER (PARTITION BY dimension, population),
        max(hosts) OVER (PARTITION BY dimension, population),
        max(providers) OVER (PARTITION BY dimension, population)
    FROM (
        SELECT cityHash64(host) AS site, cityHash64(provider) AS owner, entry.1 AS dimension, entry.3 AS values, entry.4 AS population
        FROM day_census_endpoints
        ARRAY JOIN [$dimensions] AS entry
        WHERE build = {build:UInt64} AND entry.2
    )
    ARRAY JOIN arrayPushBack(values, '') AS value
    GROUP BY dimension, population, value
)
WHERE value != ''
