-- The hidden endpoints, and the visible ones that share a domain, a provider or a listing with one of them.
WITH
    hidden_spans AS (SELECT host, provider, listing FROM listing_spans WHERE url IN (SELECT url FROM {hidden:Identifier})),
    hidden_sites AS (SELECT arrayJoin([host, provider]) FROM hidden_spans)
SELECT DISTINCT url IN (SELECT url FROM {hidden:Identifier}) AS is_hidden, url, host, provider, listing
FROM listing_spans
WHERE (SELECT count() FROM hidden_spans) > 0 AND (
    provider IN hidden_sites
    OR listing IN (SELECT listing FROM hidden_spans)
    OR arrayExists(labels -> substringIndex(host, '.', -labels) IN hidden_sites, range(1, countSubstrings(host, '.') + 2))
)
