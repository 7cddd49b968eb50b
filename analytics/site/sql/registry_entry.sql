-- Returns the latest registry entry for each of these names, if it lists one of these URLs. As in the export, the
-- entries of another registry or of a file are the operator's own, so a published site leaves them out.
SELECT listing, version, status, repository, entry
FROM (
    SELECT listing, source, version, status, repository, entry, urls, seen_at
    FROM raw_registry_entries
    WHERE listing IN {names:Array(String)} AND (NOT {published:Bool} OR source IN {public_sources:Array(String)})
    ORDER BY seen_at DESC, inserted_at DESC
    LIMIT 1 BY listing, source
)
WHERE hasAny(urls, {urls:Array(String)})
ORDER BY ifNull(status, 'active') != 'active' AND length({names:Array(String)}) > 1, seen_at DESC, listing
LIMIT 1
