-- By endpoint: its last deep check, the first round that it has failed since it last passed, the regions that it
-- passed in, and those that met silence or a refused connection meanwhile. Failures in discounted rounds are left out.
WITH
    outcome IN ('up', 'gated') AS passed,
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
