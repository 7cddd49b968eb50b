-- A day's changes. Since finding none proves nothing, one more row says how many rows this very query could see.
SELECT * FROM (
    SELECT if(is_era, 'era', 'tools') AS subject, url, round, before, after FROM ($changes)
    UNION ALL
    SELECT 'access', url, round, before, kind FROM ($access_changes)
    UNION ALL
    SELECT 'inputs', '', toDateTime(0, 'UTC'), '', toString(($change_inputs))
)
ORDER BY url, round
