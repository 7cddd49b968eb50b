-- Finds each round in which a region's trouble began. Later rounds with the same trouble are not news.
-- False passes are a trouble of their own, since the operator must look for another fault than after other discounts.
SELECT if(trouble = 'false_passes', 'discount', trouble) AS event, round, toString(region) AS region, toString(cause) AS cause, providers, dropouts, unwitnessed
FROM (
    SELECT *, lag(trouble) OVER (PARTITION BY region ORDER BY round) AS before
    FROM (
        SELECT *, multiIf(
            cause = 'no_witness' OR (unwitnessed > 0 AND NOT discounted AND operator_reason IS NULL), 'no_witness',
            cause = 'false_passes', 'false_passes',
            discounted, 'discount', ''
        ) AS trouble
        FROM rounds WHERE day >= toDate({after:DateTime('UTC')}) - 1 AND round > {horizon:DateTime('UTC')} AND (measured > 0 OR trouble != '')
    )
)
WHERE trouble NOT IN ('', before) AND round > {after:DateTime('UTC')}
