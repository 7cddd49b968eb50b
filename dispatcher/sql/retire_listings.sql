-- Retires a source's listings: those of one URL, or all if the URL is empty.
INSERT INTO listing_spans (source, listing, url, host, provider, provider_named, tier, added_at, retired_at)
SELECT
    source, listing, url, host, provider, provider_named, tier, added_at,
    fromUnixTimestamp64Milli({now:Int64}, 'UTC')
FROM listing_spans FINAL
WHERE source = {source:String} AND ({url:String} = '' OR url = {url:String}) AND retired_at IS NULL
