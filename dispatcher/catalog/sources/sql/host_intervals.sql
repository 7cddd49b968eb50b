-- The listings that are checked on some hosts, each with its interval, or 0 for the ordinary rounds.
SELECT toString(source) AS source, listing, url, host, every
FROM (
    SELECT source, listing, url, host FROM listing_spans FINAL
    WHERE retired_at IS NULL AND host IN {hosts:Array(String)} AND url NOT IN opted_out_urls
) AS live
LEFT JOIN (SELECT source, listing, url, every FROM listing_labels FINAL) AS given USING (source, listing, url)
