-- The last day's rounds of watched servers, open or closed, that began after their interval's latest round in the figures.
-- It also returns the ordinary rounds that have closed since the figures were built.
SELECT toUInt32(round), every, closes_at <= {now:DateTime('UTC')} AS is_closed FROM raw_plans FINAL
WHERE round >= {now:DateTime('UTC')} - 172800 AND if(
    every = 0,
    is_closed AND toUnixTimestamp64Milli(closes_at) > {closed_by:Int64},
    round BETWEEN {now:DateTime('UTC')} - 86400 AND {now:DateTime('UTC')} AND round > {built:Array(UInt32)}[indexOf({intervals:Array(UInt32)}, every)]
)
ORDER BY round
