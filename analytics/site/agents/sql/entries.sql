-- The view `registry_entries` would read every entry to find these few.
SELECT source, listing, argMax(ifNull(entry, ''), (seen_at, inserted_at))
FROM raw_registry_entries
WHERE source IN {sources:Array(String)} AND listing IN {listings:Array(String)}
GROUP BY source, listing
