-- Uptime is a share of time: each verdict weighs as much as its round is long. Bands are compared in integers, and a
-- lower edge belongs to its band. The interval is Wilson's, for the number of equally long rounds that would say as much.
INSERT INTO day_uptime (
    day, build, url, planned, passed, failed, uptime, uptime_low, uptime_high, raw_uptime, first_try_uptime, coverage,
    days_observed, band, provisional, gated
)
WITH
    sum(passed_seconds) AS up,
    up + sum(failed_seconds) AS measured,
    pow(measured, 2) / sum(squared_seconds) AS samples,
    1.96 * sqrt(share * (1 - share) * samples + 0.9604) AS margin
SELECT
    {day:Date}, {build:UInt64}, url,
    sum(planned) AS rounds,
    sum(passed) AS passes,
    sum(failed) AS fails,
    up / nullIf(measured, 0) AS share,
    if(share = 0, 0, (share * samples + 1.9208 - margin) / (samples + 3.8416)),
    if(share = 1, 1, (share * samples + 1.9208 + margin) / (samples + 3.8416)),
    sum(raw_passed_seconds) / nullIf(sum(raw_passed_seconds + raw_failed_seconds), 0),
    sum(first_passed_seconds) / nullIf(sum(first_passed_seconds + first_failed_seconds), 0),
    (passes + fails) / rounds,
    countIf(passed + failed > 0) AS days,
    multiIf(
        passes + fails = 0, NULL,
        up * 1000 >= measured * 999, '99.9+',
        up * 100 >= measured * 95, '95-99.9',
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
