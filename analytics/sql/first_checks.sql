-- The input of the mass-failure test. Regions and reasons are given as positions in the two arrays.
SELECT
    endpoint,
    round,
    toUInt16(transform(region, {regions:Array(String)}, range(length({regions:Array(String)})), 0)),
    toUInt16(transform(reason, {reasons:Array(String)}, range(length({reasons:Array(String)})), 0)),
    passed,
    replied
FROM work_checks
WHERE build = {build:UInt64} AND attempt = 1 AND (passed OR failed)
