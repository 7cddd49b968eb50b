-- Compares each table of a build with what it was made from, back to the stored checks. A column is false if
-- its step could not see all the rows of the step before. Checks may arrive meanwhile, so some counts are
-- only lower bounds.
WITH
    -- A day without rounds carries nothing on, and has no changes.
    {region_rounds:UInt64} = 0 AS idle,
    (
        SELECT (sum(planned), sum(passed), sum(failed), sum(first_passed + first_failed), countIf(passed + failed > 0), count())
        FROM day_verdicts WHERE build = {build:UInt64}
    )::Tuple(planned UInt64, passed UInt64, failed UInt64, first_tries UInt64, measured UInt64, endpoints UInt64) AS judged,
    (
        SELECT (sum(planned), sum(passed), sum(failed), countIf(band IS NOT NULL), count()) FROM day_uptime WHERE build = {build:UInt64}
    )::Tuple(planned UInt64, passed UInt64, failed UInt64, banded UInt64, endpoints UInt64) AS rated,
    (
        SELECT (countIf(outcome != 'unmeasured'), count()) FROM day_census_endpoints WHERE build = {build:UInt64}
    )::Tuple(measured UInt64, endpoints UInt64) AS counted
SELECT
    $server = {server:String} AS `the server`,
    {read_checks:UInt64} >= {checks:UInt64}
        AND (SELECT count() FROM work_checks WHERE build = {build:UInt64}) = {read_checks:UInt64} AS checks,
    judged.planned >= {plans:UInt64} AND judged.passed = {passes:UInt64} AND judged.failed = {fails:UInt64} AS verdicts,
    (SELECT count() FROM day_rounds WHERE build = {build:UInt64}) = {region_rounds:UInt64}
        AND (SELECT count() FROM work_uncounted WHERE build = {build:UInt64}) = {uncounted_checks:UInt64} AS rounds,
    (SELECT sum(measured) FROM day_latency WHERE build = {build:UInt64} AND url != '') = judged.first_tries AS latency,
    -- An endpoint that ends the day failing has a row, unless it has left the catalog.
    (
        SELECT count() FROM day_verdicts
        WHERE build = {build:UInt64} AND failed_rounds[-1] > passed_rounds[-1]
            AND url NOT IN (SELECT url FROM day_outages WHERE build = {build:UInt64})
            AND url NOT IN (SELECT url FROM listing_spans WHERE retired_at IS NOT NULL)
    ) = 0 AND (idle OR (
        SELECT count() FROM day_outages
        WHERE build = {carried:UInt64} AND ended_at IS NULL AND failed_rounds >= 2
            AND (url, started_at) NOT IN (SELECT url, started_at FROM day_outages WHERE build = {build:UInt64})
    ) = 0) AS outages,
    idle OR {remembered:Bool} = (
        SELECT count() > 0 FROM day_memory
        WHERE build = {carried:UInt64} AND build IN (SELECT build FROM day_builds WHERE method = {method:UInt16})
    ) AS memory,
    (SELECT count() FROM day_incidents WHERE build = {build:UInt64}) = {incidents:UInt64} AND (
        idle OR (SELECT count() FROM day_incidents WHERE build = {carried:UInt64} AND ended_at IS NULL) = {carried_incidents:UInt64}
    ) AS incidents,
    (SELECT sum(days) FROM work_earlier WHERE build = {build:UInt64})
        = (SELECT count() FROM day_observations WHERE build IN {month:Array(UInt64)} AND day < {day:Date}) AS `earlier days`,
    (SELECT count() FROM day_era_moves WHERE build = {build:UInt64})
        + (SELECT count() FROM day_tool_changes WHERE build = {build:UInt64})
        + (SELECT count() FROM day_access_changes WHERE build = {build:UInt64}) = {changes:UInt64}
        AND (idle OR ($change_inputs) = {change_inputs:UInt64}) AS changes,
    (SELECT (sum(planned), sum(passed), sum(failed)) FROM day_verdicts WHERE build IN {month:Array(UInt64)})
        = (rated.planned, rated.passed, rated.failed) AS uptime,
    (SELECT sum(endpoints) FROM day_bands WHERE build = {build:UInt64}) = rated.banded AS bands,
    (SELECT count() FROM day_histories WHERE build = {build:UInt64}) >= rated.endpoints AS histories,
    (SELECT count() >= judged.measured AND sum(checks) >= {counted_checks:UInt64} FROM day_observations WHERE build = {build:UInt64})
        AS observations,
    counted.endpoints >= judged.endpoints AND counted.measured >= judged.measured
        AND (SELECT max(endpoint_total) FROM day_census WHERE build = {build:UInt64}) = counted.endpoints AS census
