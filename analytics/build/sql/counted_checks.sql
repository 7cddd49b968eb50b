-- Holds for the day's checks that learned something and count, which those of a discounted round do not.
toDate(round) = {day:Date} AND round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64}) AND outcome != 'unmeasured'
    AND cityHash64(cityHash64(url), round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
