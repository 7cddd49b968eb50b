(url, round, attempt) IN (
    SELECT url, lost.1, lost.2 FROM day_verdicts ARRAY JOIN uncounted AS lost
    WHERE day BETWEEN toDate({since:DateTime('UTC')}) AND toDate({until:DateTime('UTC')})
        AND build IN {builds:Array(UInt64)} AND url IN {urls:Array(String)}
)
