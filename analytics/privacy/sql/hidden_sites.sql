-- The hosts and providers of hidden endpoints.
WITH $with_subdomains
SELECT DISTINCT arrayJoin(with_subdomains(arrayJoin([host, provider]))) AS name
FROM listing_spans WHERE url IN (SELECT url FROM {hidden:Identifier})
