-- Each endpoint that has failed since it last passed, with the first such round. Discounted rounds are left out.
SELECT url, arrayMin(arrayFilter(failed -> failed > passed_at, failures)) AS since
FROM (
    SELECT
        url,
        maxIf(toUInt32(round), outcome IN ('up', 'gated')) AS passed_at,
        groupArrayIf(toUInt32(round), outcome IN ('degraded', 'down')) AS failures
    FROM raw_checks
    WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
        AND (outcome IN ('up', 'gated') OR (round, region) NOT IN (SELECT round, region FROM rounds WHERE discounted))
    GROUP BY url
)
WHERE since > 0
SETTINGS max_bytes_before_external_group_by = 200000000
