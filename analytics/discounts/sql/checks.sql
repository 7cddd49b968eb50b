-- Some rounds' checks, as numbers. A word is given as its hash.
SELECT
    endpoint, CAST(cityHash64(region), 'UInt64') AS region, CAST(cityHash64(c.reason), 'UInt64') AS reason,
    CAST(cityHash64(platform), 'UInt64') AS platform, toUInt32(c.round) AS round, plain_reply, attempt,
    toUInt8(passed) AS passed, toUInt8(failed) AS failed, toUInt8(replied) AS replied, toUInt8(c.silent) AS silent,
    CAST(c.silent AND c.reason NOT IN {after_lookup:Array(String)}, 'UInt8') AS unresolved,
    toUInt8(witnessed) AS witnessed, toUInt8(last_region) AS last_region
FROM work_checks AS c
WHERE build = {build:UInt64} AND toUInt32(c.round) IN {rounds:Array(UInt32)}
