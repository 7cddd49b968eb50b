-- Finds a source's listings whose name another source already uses for different endpoints.
SELECT listing, url, owner
FROM (
    SELECT DISTINCT listing, url FROM listing_spans FINAL
    WHERE source = {source:String} AND retired_at IS NULL AND listing != url
) AS own
JOIN (
    SELECT listing, any(source) AS owner, groupArray(url) AS urls FROM named_endpoints
    WHERE source != {source:String} GROUP BY listing
) AS named USING listing
WHERE NOT has(urls, url)
ORDER BY listing, url
