-- Copies the plans of the day's closed rounds. An endpoint has one provider for the whole day, which is that
-- of its latest plan. An endpoint that is in no plan counts as its own provider.
INSERT INTO work_endpoints (build, endpoint, url, host, provider, rounds, regions)
WITH closed AS ($closed_rounds), CAST({addresses:Array(Tuple(String, String))}, 'Map(String, String)') AS addresses
SELECT
    {build:UInt64}, cityHash64(url), url,
    if(planned_host = '', domainRFC(url), planned_host) AS host,
    if(
        mapContains(addresses, host) AND endsWith(host, planned_provider),
        addresses[host],
        if(planned_provider = '', host, planned_provider)
    ),
    rounds, regions
FROM (
    SELECT url FROM raw_checks WHERE $in_scope AND round IN closed GROUP BY url
) AS checked
FULL JOIN (
    SELECT
        url, argMax(host, round) AS planned_host, argMax(provider, round) AS planned_provider,
        groupArray(round) AS rounds, groupArray(region) AS regions
    FROM raw_planned_checks FINAL
    WHERE $in_scope AND round IN closed
    GROUP BY url
) AS planned USING url
SETTINGS do_not_merge_across_partitions_select_final = 1
