-- Lists the regions whose last two ordinary rounds were both bad. A round is bad if analytics distrusted (discounted)
-- it, or if the region measured less than a tenth of its planned checks. Once the ordinary rounds have lost all their
-- servers to rounds of watched servers, no new round could clear a region, so the old ones count for nothing.
SELECT region
FROM
(
    SELECT region, discounted OR measured * 10 < planned AS bad
    FROM rounds
    WHERE every = 0 AND planned > 0 AND round >= now() - INTERVAL 3 DAY AND NOT (
        SELECT argMaxIf(planned, round, every = 0) = 0 AND maxIf(round, every > 0) > maxIf(round, every = 0 AND planned > 0) FROM plans
    )
    ORDER BY round DESC
    LIMIT 2 BY region
)
GROUP BY region
HAVING countIf(bad) = 2
