SELECT round, round_seconds, closes_at
FROM plans
WHERE round = (SELECT max(round) FROM day_rounds WHERE build = {measured:UInt64})
