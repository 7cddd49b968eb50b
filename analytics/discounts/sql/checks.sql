-- Some rounds' checks, as the columns that loading.py names. A word is given as its hash.
SELECT
    endpoint, CAST(cityHash64(region), 'UInt64'), CAST(cityHash64(reason), 'UInt64'), CAST(cityHash64(platform), 'UInt64'),
    toUInt32(round), plain_reply, attempt, toUInt8(passed), toUInt8(failed), toUInt8(replied), toUInt8(silent),
    CAST(silent AND reason NOT IN {after_lookup:Array(String)}, 'UInt8'),
    toUInt8(witnessed), toUInt8(last_region)
FROM work_checks
WHERE build = {build:UInt64} AND toUInt32(round) IN {rounds:Array(UInt32)}
