-- The first check that a region made of some endpoints in a round.
SELECT url, outcome, reason
FROM raw_checks
WHERE round = {start:DateTime('UTC')} AND region = {region:String} AND url IN {urls:Array(String)}
ORDER BY url, attempt, precedence DESC
LIMIT 1 BY url
