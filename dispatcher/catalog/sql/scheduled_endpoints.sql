-- Lists the endpoints to schedule. If an endpoint's listings disagree, the standard tier wins over the slow
-- tier, and a provider that a listing names wins over the provider derived from the host.
SELECT
    url,
    any(host),
    argMin(provider, (NOT provider_named, provider)),
    min(tier),
    any(every),
    toBool(url IN (SELECT url FROM opted_out_origins WHERE origin = 'robots')),
    toBool(min(source = 'submissions') AND url IN (SELECT url FROM submissions WHERE public_only)),
    toBool(max(source = 'registry') AS in_registry),
    toBool(
        url NOT IN (SELECT url FROM private_urls)
        AND (in_registry OR url IN (SELECT url FROM endpoint_addresses WHERE NOT internal))
    ),
    toBool($chosen)
FROM listing_spans FINAL
LEFT JOIN endpoint_intervals USING url
WHERE (NOT {only_watched:Bool} OR url IN (SELECT url FROM endpoint_intervals))
    AND retired_at IS NULL AND url NOT IN (SELECT url FROM opted_out_origins WHERE origin = 'operator')
GROUP BY url
ORDER BY url
-- Small blocks halve the memory that a million endpoints take.
SETTINGS optimize_aggregation_in_order = 1, max_block_size = 8192
