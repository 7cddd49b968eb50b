-- Lists a source's listings that have not been retired.
SELECT listing, url, host, provider, provider_named, tier, added_at
FROM listing_spans FINAL
WHERE source = {source:String} AND retired_at IS NULL
