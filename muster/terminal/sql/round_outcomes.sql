-- How each endpoint fared in one round, by its best check. Once the round is analysed, its verdict overrules that.
WITH void AS (
    SELECT url FROM verdicts
    WHERE day = toDate({round:DateTime('UTC')}) AND round = {round:DateTime('UTC')} AND verdict = 'unmeasured'
)
SELECT outcome, reason, count() AS endpoints, arraySlice(arraySort(groupArray(100)(url)), 1, 20) AS urls
FROM
(
    SELECT url, if(url IN void, 'unmeasured', toString(min(c.outcome))) AS outcome, argMin(c.reason, (c.outcome, c.attempt)) AS reason
    FROM checks AS c
    WHERE round = {round:DateTime('UTC')}
        AND (url IN void OR region NOT IN (SELECT region FROM rounds WHERE round = {round:DateTime('UTC')} AND discounted))
    GROUP BY url
)
GROUP BY outcome, reason
ORDER BY endpoints DESC, reason
