-- The planned endpoints of a round that have no confirmation, with their first check if there is one.
SELECT url, planned.region, toString(made.first_outcome), made.first_reason
FROM (SELECT url, region FROM planned_checks WHERE round = toDateTime({round:UInt32})) AS planned
LEFT JOIN
(
    SELECT url, max(attempt) AS attempts, argMin(toString(outcome), attempt) AS first_outcome,
        argMin(reason, attempt) AS first_reason
    FROM checks
    WHERE round = toDateTime({round:UInt32})
    GROUP BY url
) AS made USING url
WHERE made.attempts < 2
