-- How each endpoint fared in one round, by its best check, before any discount.
SELECT outcome, reason, count() AS endpoints, arraySlice(arraySort(groupArray(100)(url)), 1, 20) AS urls
FROM
(
    SELECT url, toString(min(c.outcome)) AS outcome, argMin(c.reason, (c.outcome, c.attempt)) AS reason
    FROM checks AS c
    WHERE round = {round:DateTime('UTC')}
    GROUP BY url
)
GROUP BY outcome, reason
ORDER BY endpoints DESC, reason
