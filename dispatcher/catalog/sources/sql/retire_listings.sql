-- Retires a source's listings: those of some URLs, or all if none is given.
INSERT INTO listing_spans (source, listing, url, host, provider, provider_named, tier, added_at, retired_at)
SELECT
    source, listing, url, host, provider, provider_named, tier, added_at,
    greatest(added_at, {now:DateTime64(3, 'UTC')})
FROM listing_spans FINAL
WHERE source = {source:String} AND (empty({urls:Array(String)}) OR url IN {urls:Array(String)})
    AND retired_at IS NULL
