SELECT source, listing, ifNull(latest.1, ''), ifNull(latest.2, ''), changed_ms
FROM (
    SELECT source, listing, argMax((version, status), (seen_at, inserted_at)) AS latest, toUnixTimestamp64Milli(max(inserted_at)) AS changed_ms
    FROM raw_registry_entries
    GROUP BY source, listing
)
