-- The sources that list a URL now.
SELECT DISTINCT toString(source) FROM listing_spans FINAL WHERE url = {url:String} AND retired_at IS NULL
