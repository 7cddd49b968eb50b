-- The URLs that a name stood for, and no longer does.
SELECT listing, url, min(l.added_at) AS added_at, max(assumeNotNull(l.retired_at)) AS dropped_at
FROM listing_spans AS l FINAL
JOIN (SELECT listing, source, groupArray(url) AS urls FROM named_endpoints GROUP BY listing, source) AS named
    ON l.listing = named.listing AND l.source = named.source
WHERE l.retired_at > l.added_at AND NOT has(urls, url)
GROUP BY listing, url
ORDER BY dropped_at DESC, url
