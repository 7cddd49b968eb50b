-- The input of the mass-failure test. Regions and reasons are given as positions in the two arrays.
SELECT
    endpoint,
    round,
    toUInt16(indexOf({regions:Array(String)}, region) - 1),
    toUInt16(indexOf({reasons:Array(String)}, reason) - 1),
    passed,
    replied
FROM work_checks
WHERE build = {build:UInt64} AND attempt = 1 AND (passed OR failed)
