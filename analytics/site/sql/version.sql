-- Asked on every request. The answer changes whenever the figures, the catalog or the opt-outs do, and
-- whenever a maintenance window is changed, begins or ends.
SELECT sum(digest)
FROM (
    SELECT cityHash64(build) AS digest FROM current_builds
    UNION ALL SELECT cityHash64(count(), sum(precedence), max(inserted_at)) FROM listing_spans
    UNION ALL SELECT cityHash64(max(inserted_at)) FROM raw_registry_entries
    UNION ALL SELECT cityHash64(target, origin, lifted, changed_at) FROM raw_opt_outs
    UNION ALL SELECT cityHash64(url, private, changed_at) FROM raw_privacy
    UNION ALL SELECT cityHash64(url, changed_at, starts_at <= {now:DateTime('UTC')}, ends_at <= {now:DateTime('UTC')}) FROM raw_maintenance
)
