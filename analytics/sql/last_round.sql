-- Each region's part in the latest analysed round, with its discounts of the day that ends there.
-- The rounds of watched servers are used only if there are no ordinary rounds, or if the latest of those had no server.
WITH (SELECT max(day) - 1 FROM analysed_days WHERE rounds > 0) AS first_day, recent AS (
    SELECT * FROM rounds WHERE day >= first_day
    QUALIFY (every > 0) = (
        min(every > 0) OVER ()
        OR (
            maxIf(round, every > 0) OVER () > maxIf(round, every = 0) OVER ()
            AND (SELECT argMax(planned, round) = 0 FROM plans WHERE every = 0 AND toDate(round) >= first_day)
        )
    )
)
SELECT region, round, planned, measured, discounted, cause, unwitnessed, discounts
FROM (
    SELECT
        region, round, planned, measured, discounted, cause, unwitnessed,
        max(round) OVER () AS latest
    FROM recent
) AS parts
JOIN (
    SELECT region, countIf(discounted) AS discounts FROM recent
    WHERE round > (SELECT max(round) - INTERVAL 1 DAY FROM recent)
    GROUP BY region
) AS days USING region
WHERE round = latest AND planned > 0
