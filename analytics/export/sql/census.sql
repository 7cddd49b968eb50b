SELECT day, dimension, public_value(dimension, t.value) AS value, endpoints, hosts, endpoint_total, host_total, endpoint_share, host_share,
    providers, provider_total, provider_share, population
FROM day_census AS t
WHERE build IN {builds:Array(UInt64)} AND (empty({dimensions:Array(String)}) OR has({dimensions:Array(String)}, dimension))
