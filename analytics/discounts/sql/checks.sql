-- Some rounds' checks, in the layout of loading.py. A word is given as its position in an array.
SELECT
    endpoint,
    round,
    toUInt32(transform(toString(platform), {platforms:Array(String)}, range(length({platforms:Array(String)})), 0)),
    plain_reply,
    toUInt16(transform(toString(region), {regions:Array(String)}, range(length({regions:Array(String)})), 0)),
    toUInt16(transform(toString(reason), {reasons:Array(String)}, range(length({reasons:Array(String)})), 0)),
    attempt, passed, failed, replied, silent,
    CAST(silent AND reason IN {unresolved:Array(String)}, 'Bool'),
    witnessed
FROM work_checks
WHERE build = {build:UInt64} AND NOT is_plan_entry AND toUInt32(round) IN {rounds:Array(UInt32)}
ORDER BY round, endpoint, attempt
