-- Asked on every request. The answer changes whenever the figures, the catalog or the opt-outs do, and
-- whenever a maintenance window is changed, begins or ends, or a preview has news. Its second part leaves the figures out.
SELECT (sum(digest), sumIf(digest, NOT of_figures))
FROM (
    SELECT cityHash64(build) AS digest, true AS of_figures FROM current_builds
    UNION ALL SELECT cityHash64(url, started_at, ended_at IS NULL, failed_rounds >= 2), true FROM day_outages WHERE build = ($latest_preview)
    UNION ALL SELECT cityHash64(count(), sum(precedence), max(inserted_at)), false FROM listing_spans
    UNION ALL SELECT cityHash64(max(inserted_at)), false FROM raw_registry_entries
    UNION ALL SELECT cityHash64(target, origin, lifted, changed_at), false FROM raw_opt_outs
    UNION ALL SELECT cityHash64(url, private, changed_at), false FROM raw_privacy
    UNION ALL SELECT cityHash64(url, changed_at, starts_at <= {now:DateTime('UTC')}, ends_at <= {now:DateTime('UTC')}), false FROM raw_maintenance
)
