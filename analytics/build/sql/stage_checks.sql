-- Copies the checks of the day's closed rounds, so that discounts and verdicts are made from the same checks.
INSERT INTO work_checks
WITH closed AS (
    SELECT round FROM plans
    WHERE toDate(round) = {day:Date} AND closes_at <= {closed_by:DateTime64(3, 'UTC')} AND toUInt32(round) NOT IN {misdated:Array(UInt32)}
)
SELECT
    {build:UInt64}, cityHash64(url), round, region, attempt,
    outcome IN ('up', 'gated'),
    outcome IN ('degraded', 'down'),
    outcome != 'down' OR first_byte_ms IS NOT NULL OR reason IN {reasons_with_a_reply:Array(String)},
    reason, total_ms,
    if(era = 'unknown', '', toString(era)),
    ifNull(tool_hash, ''), false AS is_plan_entry
FROM raw_checks FINAL
WHERE toDate(round) = {day:Date} AND round IN closed AND attempt IN (1, 2)
SETTINGS do_not_merge_across_partitions_select_final = 1
