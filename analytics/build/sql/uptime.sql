-- Bands are compared in integers, and a lower edge belongs to its band. The interval is the table's default.
INSERT INTO day_uptime (day, build, url, planned, passed, failed, uptime, raw_uptime, first_try_uptime, coverage, days_observed, band, provisional, gated)
SELECT
    {day:Date}, {build:UInt64}, url,
    sum(planned) AS rounds,
    sum(passed) AS passes,
    sum(failed) AS fails,
    passes / nullIf(passes + fails, 0),
    sum(raw_passed) / nullIf(sum(raw_passed + raw_failed), 0),
    sum(first_passed) / nullIf(sum(first_passed + first_failed), 0),
    (passes + fails) / rounds,
    countIf(passed + failed > 0) AS days,
    multiIf(
        passes + fails = 0, NULL,
        passes * 1000 >= (passes + fails) * 999, '99.9+',
        passes * 100 >= (passes + fails) * 95, '95-99.9',
        'under-95'
    ) AS in_band,
    days BETWEEN 1 AND 6 OR (ifNull(in_band, '') = '99.9+' AND passes + fails < 1000),
    cityHash64(url) IN (
        SELECT endpoint FROM (
            SELECT endpoint, gated, 1 AS turn FROM day_observations WHERE build = {build:UInt64}
            UNION ALL
            SELECT endpoint, gated, 0 FROM work_earlier WHERE build = {build:UInt64}
        )
        GROUP BY endpoint HAVING argMax(gated, turn)
    )
FROM day_verdicts
WHERE build IN {month:Array(UInt64)}
GROUP BY url
