-- Returns the checks of some rounds, with the columns that loading.py names. The region, reason and platform
-- are given as one hash, and the flags as bits.
SELECT
    endpoint, CAST(cityHash64(region, reason, platform), 'UInt64'), toUInt32(round), plain_reply, control_reply, attempt,
    CAST(
        passed + 2 * failed + 4 * replied + 8 * silent + 16 * (silent AND reason NOT IN {after_lookup:Array(String)})
            + 32 * witnessed + 64 * last_region + 128 * control_genuine,
        'UInt8'
    )
FROM work_checks
WHERE build = {build:UInt64} AND toUInt32(round) IN {rounds:Array(UInt32)}
