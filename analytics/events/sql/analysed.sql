-- The round up to which every round is in the figures. A scan can close before a round that began earlier.
WITH (SELECT max(closes_at) FROM plans WHERE round IN (SELECT round FROM rounds WHERE day >= toDate({oldest:DateTime('UTC')}))) AS closed
SELECT least(maxIf(round, closes_at <= closed), ifNull(minOrNullIf(round, closes_at > closed) - 1, toDateTime(4294967295, 'UTC')))
FROM plans WHERE round >= {oldest:DateTime('UTC')}
