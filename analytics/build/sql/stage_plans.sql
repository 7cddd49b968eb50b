-- Copies the plans of the day's closed rounds.
INSERT INTO work_checks (build, endpoint, round, region, is_plan_entry)
WITH closed AS ($closed_rounds)
SELECT {build:UInt64}, cityHash64(url), round, region, true
FROM raw_planned_checks FINAL
WHERE toDate(round) = {day:Date} AND round IN closed
SETTINGS do_not_merge_across_partitions_select_final = 1;

-- An endpoint has one provider a day: that of its latest plan. One with no plan entry stands for itself.
INSERT INTO work_endpoints
WITH closed AS ($closed_rounds), CAST({addresses:Array(Tuple(String, String))}, 'Map(String, String)') AS addresses
SELECT
    {build:UInt64}, cityHash64(url), url,
    if(planned_host = '', domainRFC(url), planned_host) AS host,
    if(
        mapContains(addresses, host) AND endsWith(host, planned_provider),
        addresses[host],
        if(planned_provider = '', host, planned_provider)
    )
FROM (
    SELECT url, argMax(host, round) AS planned_host, argMax(provider, round) AS planned_provider
    FROM (
        SELECT url, round, host, provider FROM raw_planned_checks
        WHERE toDate(round) = {day:Date} AND round IN closed
        UNION ALL
        SELECT DISTINCT url, toDateTime(0, 'UTC'), '', '' FROM raw_checks
        WHERE toDate(round) = {day:Date} AND round IN closed
    )
    GROUP BY url
);
