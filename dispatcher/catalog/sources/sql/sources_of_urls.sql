SELECT DISTINCT source, url
FROM listing_spans FINAL
WHERE url IN {urls:Array(String)} AND retired_at IS NULL
ORDER BY source, url
