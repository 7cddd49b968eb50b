-- The input of the mass-failure test. A region is given as its position in the array, and a reason as its hash.
SELECT
    endpoint,
    round,
    toUInt16(transform(region, {regions:Array(String)}, range(length({regions:Array(String)})), 0)),
    CAST(CRC32(reason), 'UInt32'),
    passed,
    replied
FROM work_checks
WHERE build = {build:UInt64} AND attempt = 1 AND (passed OR failed)
