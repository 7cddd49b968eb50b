-- Close the rounds that a stopped fleet left open, those of watched servers too: nothing more will report. A scan beside it goes on.
INSERT INTO raw_plans (round, round_seconds, planned, sequence, tries, every, closes_at)
SELECT round, round_seconds, planned, sequence, tries, every, toDateTime64({now:Float64}, 3, 'UTC')
FROM raw_plans AS plans FINAL
WHERE (
    toUnixTimestamp(round) IN {rounds:Array(UInt32)}
    OR (every > 0 AND notEmpty({rounds:Array(UInt32)}) AND toUnixTimestamp(round) >= arrayMin({rounds:Array(UInt32)}))
) AND plans.closes_at > toDateTime64({now:Float64}, 3, 'UTC')
