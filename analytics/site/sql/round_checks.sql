-- The first check that a region made of each endpoint in a round.
SELECT url, toString(outcome), reason
FROM raw_checks
WHERE round = {start:DateTime('UTC')} AND region = {region:String}
ORDER BY url, attempt, precedence DESC
LIMIT 1 BY url
