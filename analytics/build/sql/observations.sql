-- argMax passes over nulls, so each column comes from the latest check that observed it.
INSERT INTO day_observations
WITH
    toUInt64(round) * 4 + attempt AS turn,
    -- A deep check that read neither the tools nor the OAuth metadata leaves an earlier one's findings standing.
    auth_kind != 'oauth' OR oauth_pkce IS NOT NULL OR arrayExists(code -> startsWith(code, 'oauth_'), findings) AS auth_read,
    deep AND (tool_hash IS NOT NULL OR if(outcome = 'gated', ifNull(auth_read, 0), outcome = 'up' AND NOT has(findings, 'throttled'))) AS reviewed,
    closed AS (SELECT round FROM day_rounds WHERE build = {build:UInt64})
SELECT
    {day:Date}, {build:UInt64}, url,
    argMax(checked_at, turn),
    argMax(outcome, turn),
    argMax(reason, turn),
    argMax(if(outcome IN ('up', 'gated'), outcome = 'gated', NULL), turn),
    argMax(findings, turn),
    argMaxIf(findings, turn, reviewed),
    max(reviewed),
    nullIf(toString(argMaxIf(era, turn, era != 'unknown')), 'unknown'),
    argMax(protocol_version, turn),
    argMax(dual_era, turn),
    argMax(session_issued, turn),
    argMax(framing, turn),
    max(described),
    argMaxIf(capabilities, turn, described),
    argMaxIf(extensions, turn, described),
    argMax(cache_ttl_ms, turn),
    argMax(cache_scope, turn),
    argMax(tool_count, turn),
    argMax(tool_hash, turn),
    argMax(auth_kind, turn),
    argMax(oauth_pkce, turn),
    argMax(oauth_client_id_metadata, turn),
    argMax(oauth_registration, turn),
    argMax(certificate_expires_at, turn)
FROM raw_checks FINAL
WHERE toDate(round) = {day:Date} AND round IN closed AND attempt IN (1, 2) AND outcome != 'unmeasured'
    AND cityHash64(cityHash64(url), round, attempt) NOT IN (SELECT key FROM work_uncounted WHERE build = {build:UInt64})
GROUP BY url
SETTINGS do_not_merge_across_partitions_select_final = 1
