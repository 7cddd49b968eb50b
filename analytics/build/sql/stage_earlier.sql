-- What was last observed before the day, within its 30 days.
INSERT INTO work_earlier (build, endpoint, days, gated, era, tool_hash, access, known_access)
WITH multiIf(
    gated IS NULL, '',
    assumeNotNull(gated), ifNull(nullIf(auth_kind, 'none'), 'unknown'),
    has(findings, 'throttled'), ifNull(auth_kind, ''),
    'none'
) AS kind
SELECT
    {build:UInt64}, endpoint, count(), ifNull(argMax(gated, day), false),
    argMaxIf(assumeNotNull(era), day, era != ''),
    argMaxIf(assumeNotNull(tool_hash), day, tool_hash != ''),
    argMaxIf(kind, day, kind != ''),
    argMaxIf(kind, day, kind NOT IN ('', 'unknown'))
FROM day_observations
WHERE build IN {month:Array(UInt64)} AND day < {day:Date}
GROUP BY endpoint
