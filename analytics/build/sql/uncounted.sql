-- The checks that count for nothing: those of a discounted round, those of a provider that the region has
-- set aside, and confirmations whose first check is discounted or missing.
INSERT INTO work_uncounted
WITH
    checked AS (SELECT *, key FROM work_checks WHERE build = {build:UInt64} AND NOT is_plan_entry),
    discounts AS (SELECT cityHash64(round, region) FROM day_rounds WHERE build = {build:UInt64} AND discounted),
    set_aside AS (
        SELECT cityHash64(round, region, endpoint)
        FROM (SELECT round, region, arrayJoin(set_aside) AS provider FROM day_rounds WHERE build = {build:UInt64}) AS away
        JOIN (SELECT endpoint, provider FROM work_endpoints WHERE build = {build:UInt64}) AS hosted USING provider
    ),
    confirmable AS (
        SELECT cityHash64(endpoint, round) FROM checked
        WHERE attempt = 1 AND cityHash64(round, region) NOT IN discounts
    )
SELECT build, key
FROM checked
WHERE cityHash64(round, region) IN discounts
    OR cityHash64(round, region, endpoint) IN set_aside
    OR (attempt = 2 AND cityHash64(endpoint, round) NOT IN confirmable)
