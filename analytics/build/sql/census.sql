-- Each dimension has its population and its values. An empty value stands for the whole population.
INSERT INTO day_census (* EXCEPT (endpoint_share, host_share))
WITH
    outcome IN ('up', 'degraded') AS speaks,
    outcome = 'gated' AS gated,
    (x -> [ifNull(nullIf(toString(x), ''), 'unknown')]) AS one,
    (xs -> if(empty(xs), ['none'], arrayDistinct(arrayFilter(x -> x != '', xs)))) AS each
SELECT {day:Date}, {build:UInt64}, *
FROM (
    SELECT
        dimension, value, count() AS endpoints, uniqExact(site) AS hosts,
        max(endpoints) OVER (PARTITION BY dimension),
        max(hosts) OVER (PARTITION BY dimension)
    FROM (
        SELECT cityHash64(host) AS site, entry.1 AS dimension, entry.3 AS values
        FROM day_census_endpoints
        ARRAY JOIN [
            ('outcome', true, one(outcome)),
            ('reason', reason != '', one(reason)),
            ('era', speaks, one(era)),
            ('protocol_version', speaks, one(protocol_version)),
            ('dual_era', speaks, one(dual_era)),
            ('session_issued', speaks, one(session_issued)),
            ('framing', speaks, one(framing)),
            ('capabilities', speaks, if(described, each(capabilities), ['unknown'])),
            ('extensions', speaks, if(described, each(extensions), ['unknown'])),
            ('cache_ttl', speaks, one(multiIf(
                cache_ttl_ms IS NULL, NULL, cache_ttl_ms = 0, '0', cache_ttl_ms <= 60000, 'up-to-1m',
                cache_ttl_ms <= 3600000, 'up-to-1h', 'over-1h'))),
            ('cache_scope', speaks, one(cache_scope)),
            ('tool_range', speaks, one(tool_range)),
            ('auth_kind', speaks OR gated, one(auth_kind)),
            ('oauth_pkce', gated, one(oauth_pkce)),
            ('oauth_client_id_metadata', gated, one(oauth_client_id_metadata)),
            ('oauth_registration', gated, one(oauth_registration)),
            ('findings', speaks OR gated, each(findings)),
            ('certificate_expiring', (speaks OR gated) AND certificate_expiring IS NOT NULL, one(certificate_expiring))
        ] AS entry
        WHERE build = {build:UInt64} AND entry.2
    )
    ARRAY JOIN arrayPushBack(values, '') AS value
    GROUP BY dimension, value
)
WHERE value != ''
