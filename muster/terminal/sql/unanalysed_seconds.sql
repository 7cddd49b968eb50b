-- How long ago the earliest round closed that is not yet in the figures; 0 if there is none.
SELECT ifNull(dateDiff('second', minOrNull(closes_at), now()), 0)
FROM plans
WHERE closes_at <= now() AND planned > 0 AND round > (SELECT max(round) FROM rounds)
