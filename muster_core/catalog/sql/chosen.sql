-- Each listing that a choice stands for, once for each such choice. A row whose name belongs to another source goes by
-- its URL. Rows that are not live are those of scans and imports. A file is also known by its name alone, and a
-- registry by its root. `@every` stands for the listings that have an interval of their own, and `@team=search` for
-- those with that label.
SELECT
    toString(source) AS source, url, s.listing AS given_name, tier, added_at, retired_at IS NULL AS live,
    if((s.listing, url) IN (SELECT listing, url FROM named_endpoints), s.listing, url) AS name,
    if(startsWith(source, '/'), basename(source), replaceRegexpOne(source, '(/v0[.]1)?/servers$', '')) AS short_source,
    arrayJoin(arrayFilter(
        word -> word IN {choices:Array(String)},
        arrayConcat(['*', name, url, source, short_source, short_source || '/'], if(live, words, []))
    )) AS choice
FROM listing_spans AS s FINAL
LEFT JOIN (
    SELECT source AS its_source, listing AS its_listing, url AS its_url,
        arrayConcat(if(every > 0, ['@every'], []), arrayMap((label, value) -> concat('@', label, '=', value), labels.keys, labels.values)) AS words
    FROM listing_labels FINAL
) AS labelled ON s.source = its_source AND s.listing = its_listing AND s.url = its_url
WHERE (retired_at IS NULL OR retired_at = added_at) AND url NOT IN opted_out_urls
