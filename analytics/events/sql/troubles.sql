-- Finds each round in which a region's trouble began. Later rounds with the same trouble are not news.
-- Among the rounds of watched servers, a trouble must last for two rounds, as an outage must.
-- False passes are a trouble of their own, since the operator must look for another fault than after other discounts.
SELECT if(trouble = 'false_passes', 'discount', trouble) AS event, round, every, toString(region) AS region, toString(cause) AS cause, providers, dropouts, unwitnessed
FROM (
    SELECT *, lag(trouble) OVER earlier AS before, lag(trouble, 2) OVER earlier AS before_that
    FROM (
        SELECT *, multiIf(
            cause = 'no_witness' OR (unwitnessed > 0 AND NOT discounted AND operator_reason IS NULL), 'no_witness',
            cause = 'false_passes', 'false_passes',
            discounted, 'discount', ''
        ) AS trouble
        FROM rounds WHERE day >= toDate({after:DateTime('UTC')}) - 1 AND round > {horizon:DateTime('UTC')} AND (measured > 0 OR trouble != '')
    )
    WINDOW earlier AS (PARTITION BY region, every ORDER BY round)
)
WHERE if(every = 0, trouble NOT IN ('', before), trouble = before AND trouble NOT IN ('', before_that)) AND round > {after:DateTime('UTC')}
