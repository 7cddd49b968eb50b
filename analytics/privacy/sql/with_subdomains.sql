-- A hidden host or provider, and `.name` for its subdomains if no visible endpoint lies there. A name without a dot may
-- also be a top-level domain.
(site -> if(
    site LIKE '%.%' AND site NOT IN (
        SELECT arrayJoin(arrayPushBack(
            arrayMap(labels -> substringIndex(host, '.', -labels), range(2, countSubstrings(host, '.') + 2)), provider
        ))
        FROM listing_spans
        WHERE (SELECT count() FROM {hidden:Identifier}) > 0 AND url NOT IN (SELECT url FROM {hidden:Identifier})
    ),
    [site, '.' || site],
    [site]
)) AS with_subdomains
