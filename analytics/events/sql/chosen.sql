-- Each listing that a choice stands for. Besides the choices of MUSTER_WATCH, `@every` stands for the listings that have
-- an interval of their own, and `@team=search` stands for those with that label.
SELECT url, name, choice FROM ($by_name)
UNION ALL
SELECT url, if((listing, url) IN (SELECT listing, url FROM named_endpoints), listing, url) AS name,
    arrayJoin(arrayFilter(word -> word IN {choices:Array(String)}, arrayConcat(
        if(every > 0, ['@every'], []), arrayMap((label, value) -> '@' || label || '=' || value, mapKeys(labels), mapValues(labels))
    ))) AS choice
FROM listing_labels FINAL
WHERE (source, listing, url) IN (SELECT source, listing, url FROM listing_spans FINAL WHERE retired_at IS NULL) AND url NOT IN opted_out_urls
