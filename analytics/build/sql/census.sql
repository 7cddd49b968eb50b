-- field_sql.py gives each dimension as (name, population, values): ('era', outcome IN ('up', 'degraded'), one(era)).
-- An empty value stands for the whole population.
INSERT INTO day_census (day, build, dimension, value, endpoints, hosts, providers, endpoint_total, host_total, provider_total)
WITH $value_functions
SELECT {day:Date}, {build:UInt64}, *
FROM (
    SELECT
        dimension, value, count() AS endpoints, uniqExact(site) AS hosts, uniqExact(owner) AS providers,
        max(endpoints) OVER (PARTITION BY dimension),
        max(hosts) OVER (PARTITION BY dimension),
        max(providers) OVER (PARTITION BY dimension)
    FROM (
        SELECT cityHash64(host) AS site, cityHash64(provider) AS owner, entry.1 AS dimension, entry.3 AS values
        FROM day_census_endpoints
        ARRAY JOIN [$dimensions] AS entry
        WHERE build = {build:UInt64} AND entry.2
    )
    ARRAY JOIN arrayPushBack(values, '') AS value
    GROUP BY dimension, value
)
WHERE value != ''
