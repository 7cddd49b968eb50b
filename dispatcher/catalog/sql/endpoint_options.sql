-- What each endpoint's live listings say of it: labels as name=value, the shortest interval and the lowest slow limit.
SELECT
    url,
    arraySort(groupUniqArrayArray(arrayMap((name, value) -> name || '=' || value, mapKeys(given.labels), mapValues(given.labels)))) AS labels,
    minIf(given.every, given.every > 0) AS every,
    minIf(slower_than_ms, slower_than_ms > 0) / 1000 AS slower_than
FROM listing_labels AS given FINAL
WHERE (source, listing, url) IN (
    SELECT source, listing, url FROM listing_spans FINAL
    WHERE retired_at IS NULL AND url IN (SELECT url FROM listing_labels)
)
GROUP BY url
