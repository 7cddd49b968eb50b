-- Returns all of a day's changes. One more row counts the input rows that this query saw, so that verify.sql
-- can tell a day without changes from a query that could not see its input.
SELECT * FROM (
    SELECT if(is_era, 'era', 'tools') AS subject, url, round, before, after FROM ($changes)
    UNION ALL
    SELECT 'access', url, round, before, kind FROM ($access_changes)
    UNION ALL
    SELECT 'inputs', '', toDateTime(0, 'UTC'), '', toString(($change_inputs))
)
ORDER BY url, round
