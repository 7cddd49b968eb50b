SELECT DISTINCT source FROM listing_spans FINAL WHERE url = {url:String} AND retired_at IS NULL ORDER BY source
