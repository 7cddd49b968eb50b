-- An outage has a row on each day that it touches, and may go on after its endpoint's last verdict.
INSERT INTO day_histories (day, build, url, days, outages, retired_in, tools_changed_on, causes)
SETTINGS insert_allow_materialized_columns = 1
WITH {month:Array(UInt64)} AS month
SELECT {day:Date}, {build:UInt64}, url, days, outages, retired_in, changed_on, mixed
FROM (
    -- Plain numbers are gathered far faster than tuples that hold an array.
    WITH empty(unmeasured_rounds) AS whole
    SELECT url, arrayConcat(
        arrayMap((d, p, f) -> (d, p, f, []), groupArrayIf(day, whole), groupArrayIf(passed, whole), groupArrayIf(failed, whole)),
        groupArrayIf((day, passed, failed, unmeasured_rounds), NOT whole)
    ) AS days
    FROM day_verdicts WHERE build IN month GROUP BY url
) AS counted
FULL JOIN (
    SELECT url, groupArray(outage) AS outages, groupArrayIf(outage.1, was_retired) AS retired_in,
        groupArrayIf((outage.1, last_causes), length(last_causes) > 1) AS mixed
    FROM (
        SELECT url, (started_at, max(ended_at), toString(argMax(reason, day)), max(failed_rounds)) AS outage, max(retired) AS was_retired,
            argMax(causes, day) AS last_causes
        FROM day_outages WHERE build IN month AND failed_rounds >= 2 GROUP BY url, started_at
    ) GROUP BY url
) AS failing USING url
LEFT JOIN (SELECT url, groupUniqArray(day) AS changed_on FROM day_tool_changes WHERE build IN month GROUP BY url) AS changed USING url
