-- Gives each endpoint's last deep check, its first failed round since it last passed, the regions in which it
-- passed, and the regions that could not reach it. Failures in rounds that analytics distrusts are left out.
WITH
    outcome IN ('up', 'gated')
        AND (round, region) NOT IN (SELECT round, region FROM round_decisions WHERE cause = 'false_passes') AS passed,
    maxIf(toUInt32(round), passed) AS passed_at,
    (round, region) NOT IN (SELECT round, region FROM rounds WHERE discounted) AS counted
SELECT
    url,
    maxIf(toUInt32(round), deep AND outcome != 'unmeasured'),
    arrayMin(arrayFilter(
        failed -> failed > passed_at,
        groupArrayIf(toUInt32(round), outcome IN ('degraded', 'down') AND counted)
    )),
    groupUniqArrayIf(region, passed),
    groupUniqArrayIf(region, outcome = 'down' AND first_byte_ms IS NULL AND reason IN {unreached:Array(String)} AND counted)
FROM raw_checks
WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
GROUP BY url
SETTINGS optimize_aggregation_in_order = 1
