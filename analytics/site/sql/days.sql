SELECT day, planned, passed, failed, unmeasured_rounds
FROM day_verdicts
WHERE build IN {builds:Array(UInt64)} AND url = {url:String}
