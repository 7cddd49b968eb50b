-- Some rounds' checks, in the layout of loading.py. A word is given as its hash.
SELECT
    endpoint, CAST(cityHash64(region), 'UInt64'), CAST(cityHash64(reason), 'UInt64'), CAST(cityHash64(platform), 'UInt64'),
    round, plain_reply, attempt, passed, failed, replied, silent,
    CAST(silent AND reason NOT IN {after_lookup:Array(String)}, 'Bool'),
    witnessed, last_region
FROM work_checks
WHERE build = {build:UInt64} AND NOT is_plan_entry AND toUInt32(round) IN {rounds:Array(UInt32)}
ORDER BY round, endpoint, attempt
