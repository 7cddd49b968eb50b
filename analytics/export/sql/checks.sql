SELECT $public_fields FROM {checks:Identifier} AS t
WHERE toDate(t.round) = {day:Date} AND t.round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64})
    -- An endpoint whose first row arrived after the build waits for the next one.
    AND ({expired:Bool} OR cityHash64(t.url) IN (SELECT cityHash64(url) FROM day_verdicts WHERE build = {build:UInt64}))
