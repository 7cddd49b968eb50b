-- The reasons of each outage that has not ended.
SELECT url, o.causes::Array(Tuple(String, UInt32, DateTime('UTC'), DateTime('UTC'))) AS causes
FROM day_outages AS o
WHERE build = {measured:UInt64} AND ended_at IS NULL AND failed_rounds >= 2
