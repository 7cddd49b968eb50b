-- The labels of each endpoint's live listings, as name=value.
SELECT url, arraySort(groupUniqArrayArray(arrayMap((name, value) -> name || '=' || value, mapKeys(labels), mapValues(labels))))
FROM listing_labels FINAL
WHERE (source, listing, url) IN (
    SELECT source, listing, url FROM listing_spans FINAL
    WHERE retired_at IS NULL AND url IN (SELECT url FROM listing_labels)
) AND notEmpty(labels)
GROUP BY url
