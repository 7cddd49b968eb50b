-- The latest rounds of the given endpoints with their verdicts, the last round that each passed, and its findings.
SELECT url, latest.1 AS starts, latest.2 AS verdicts, passed_in, findings
FROM (
    SELECT
        url,
        arraySlice(arraySort(groupUniqArrayArray(arrayConcat(
            arrayMap(at -> (at, 'pass'), arraySlice(passed_rounds, -{most:Int32})),
            arrayMap(at -> (at, 'fail'), arraySlice(failed_rounds, -{most:Int32})),
            arrayMap(at -> (at, 'unmeasured'), arraySlice(unmeasured_rounds, -{most:Int32}))
        ))), -{most:Int32}) AS latest,
        toUInt32(max(passed_rounds[-1])) AS passed_in
    FROM day_verdicts
    WHERE (build IN {two_days:Array(UInt64)} OR build = ($latest_preview)) AND url IN {urls:Array(String)}
    GROUP BY url
) AS judged
LEFT JOIN (
    SELECT url, findings FROM day_census_endpoints WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
) AS seen USING url
