SELECT url, passed_rounds, failed_rounds, unmeasured_rounds
FROM day_verdicts
WHERE build = {build:UInt64} AND url IN {urls:Array(String)}
