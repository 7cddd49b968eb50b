-- The hosts and providers of hidden endpoints. One that has no other endpoint also has its subdomains hidden, as `.name`.
SELECT arrayJoin(if(min(gone), [site, '.' || site], [site])) AS name
FROM (SELECT arrayJoin([host, provider]) AS site, url IN (SELECT url FROM {hidden:Identifier}) AS gone FROM listing_spans)
GROUP BY site HAVING max(gone)
