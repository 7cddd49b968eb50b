-- argMax passes over nulls, so each column comes from the latest check that observed it. field_sql.py fills in the declared fields.
INSERT INTO day_observations (
    day, build, url, checked_at, outcome, reason, gated, findings, deep_findings, deep, review_findings, reviewed, era, sdk,
    auth_kind, oauth_pkce, oauth_client_id_metadata, oauth_registration, identity_provider, working_clients, $carried_fields
)
WITH
    toUInt64(round) * 256 + attempt AS turn,
    -- A deep check that read neither the tools nor the OAuth metadata leaves an earlier one's findings standing.
    auth_kind != 'oauth' OR oauth_pkce IS NOT NULL OR arrayExists(code -> startsWith(code, 'oauth_'), findings) AS auth_read,
    deep AND (tool_hash IS NOT NULL OR if(outcome = 'gated', ifNull(auth_read, 0), outcome = 'up' AND NOT has(findings, 'throttled'))) AS thorough,
    closed AS (SELECT round FROM day_rounds WHERE build = {build:UInt64})
SELECT
    {day:Date}, {build:UInt64}, url,
    argMax(checked_at, turn),
    argMax(outcome, turn),
    argMax(reason, turn),
    argMax(if(outcome IN ('up', 'gated'), outcome = 'gated', NULL), turn),
    argMax(findings, turn),
    argMaxIf(arrayFilter(code -> NOT has(review_findings, code), findings), turn, thorough),
    max(thorough),
    argMaxIf(review_findings, turn, reviewed OR thorough),
    max(reviewed OR thorough),
    nullIf(toString(argMaxIf(era, turn, era != 'unknown')), 'unknown'),
    -- A routine check sees fewer signs than a deep one, so its `unknown` takes nothing back.
    argMaxIf(sdk, turn, deep OR sdk != 'unknown'),
    argMax(auth_kind, turn), argMax(oauth_pkce, turn), argMax(oauth_client_id_metadata, turn), argMax(oauth_registration, turn),
    argMax(identity_provider, turn),
    argMaxIf(working_clients, turn, notEmpty(working_clients)),
    $latest_by_turn
FROM raw_checks FINAL
WHERE toDate(round) = {day:Date} AND round IN closed AND outcome != 'unmeasured'
    AND cityHash64(cityHash64(url), round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
GROUP BY url
SETTINGS do_not_merge_across_partitions_select_final = 1
