-- The watched listings, each with its endpoint's latest figures. A null is not known.
-- Verdicts and the census hold counted checks only. No verdict is fresh after nine days, even with the longest round.
WITH
    chosen AS (SELECT * FROM ($chosen) WHERE live),
    (SELECT max(day) FROM analysed_days) AS latest,
    (SELECT max(day) FROM analysed_days WHERE rounds > 0) AS latest_with_rounds,
    judged AS (
        SELECT
            url,
            max(arrayMax(passed_rounds)) AS passed_at,
            greatest(passed_at, max(arrayMax(failed_rounds))) AS measured_at,
            max(arrayMax(unmeasured_rounds)) AS unmeasured_at
        FROM day_verdicts
        WHERE build IN current_builds AND day >= latest - 9 AND url IN (SELECT url FROM chosen)
        GROUP BY url
    )
SELECT
    name AS listing, url, labels, added_at, measured_at, unmeasured_at, passed_at = measured_at AS passed,
    url NOT IN (SELECT url FROM listing_spans FINAL WHERE retired_at IS NULL AND tier = 'standard') AS slow,
    failed_rounds, uptime, total_ms / 1000 AS latency,
    toUnixTimestamp(certificate_expires_at) AS certificate_expires_at, tools_changed_at, login_failing_clients
FROM (
    SELECT name, url, min(added_at) AS added_at, arrayDistinct(groupArrayArray(arrayZip(mapKeys(given), mapValues(given)))) AS labels
    FROM chosen
    LEFT JOIN (
        SELECT toString(source) AS source, listing AS given_name, url, labels AS given FROM listing_labels FINAL
    ) AS labelled USING (source, given_name, url)
    GROUP BY name, url
) AS watched
LEFT JOIN judged USING url
LEFT JOIN (
    SELECT url, failed_rounds FROM day_outages WHERE build IN current_builds AND day = latest_with_rounds AND ended_at IS NULL
) AS failing USING url
LEFT JOIN (SELECT url, uptime FROM uptime_30d WHERE day = latest) AS month USING url
LEFT JOIN (SELECT url, certificate_expires_at, login_failing_clients FROM census_endpoints WHERE day = latest) AS seen USING url
LEFT JOIN (
    SELECT url, argMax(total_ms, attempt) AS total_ms FROM raw_checks
    WHERE toDate(round) >= latest - 9 AND outcome IN ('up', 'gated')
        AND (url, round) IN (SELECT url, passed_at FROM judged WHERE passed_at = measured_at)
        AND (round, region) NOT IN (SELECT round, region FROM rounds WHERE day >= latest - 9 AND discounted)
    GROUP BY url
) AS timed USING url
LEFT JOIN (
    SELECT url, toNullable(toUnixTimestamp(max(closes_at))) AS tools_changed_at
    FROM (SELECT url, round FROM tool_changes WHERE day > latest - 30 AND NOT digits_only) AS changes
    JOIN (SELECT round, closes_at FROM plans WHERE toDate(round) > latest - 30) AS recent USING round
    GROUP BY url
) AS changed USING url
ORDER BY listing, url
