-- By endpoint that has passed: the regions that it passed in, and the others that met silence or a refused connection meanwhile.
SELECT url, groupUniqArrayIf(region, passed), groupUniqArrayIf(region, NOT passed AND unreached)
FROM (
    SELECT url, toString(region) AS region, max(outcome IN ('up', 'gated')) AS passed,
        max(
            outcome = 'down' AND first_byte_ms IS NULL AND reason IN {unreached:Array(String)}
            AND (round, region) NOT IN (SELECT round, region FROM rounds WHERE discounted)
        ) AS unreached
    FROM raw_checks
    WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32})
    GROUP BY url, region
)
GROUP BY url
HAVING max(passed)
SETTINGS max_bytes_before_external_group_by = 200000000
