-- argMax passes over nulls, so each column comes from the latest check that observed it. field_sql.py fills in the declared fields.
INSERT INTO day_observations (
    day, build, url, checks, checked_at, outcome, reason, gated, findings, last_answer, answer_findings,
    deep_findings, deep, review_findings, reviewed, era, sdk,
    auth_kind, oauth_pkce, oauth_client_id_metadata, oauth_registration, identity_provider, working_clients,
    login_judged_in, login_failing_clients, $carried_fields
)
SELECT
    {day:Date}, {build:UInt64}, url,
    count(),
    argMax(checked_at, turn), argMax(outcome, turn), argMax(reason, turn), argMax(gated, turn), argMax(findings, turn),
    argMaxIf(last_answer, turn, last_answer != ''),
    argMaxIf(answer_findings, turn, last_answer != ''),
    argMaxIf(deep_findings, turn, thorough),
    max(thorough),
    argMaxIf(review_findings, turn, has_review),
    max(has_review),
    argMax(known_era, turn), argMax(known_sdk, turn),
    argMax(auth_kind, turn), argMax(oauth_pkce, turn), argMax(oauth_client_id_metadata, turn), argMax(oauth_registration, turn),
    argMax(identity_provider, turn),
    argMaxIf(working_clients, turn, notEmpty(working_clients)),
    maxOrNullIf(round, judges_login), arraySort(argMaxIf(login_failing_clients, turn, judges_login)),
    $latest_by_turn
FROM (
    -- A deep check that read neither the tools nor the OAuth metadata leaves an earlier one's findings standing.
    WITH auth_kind != 'oauth' OR oauth_pkce IS NOT NULL OR arrayExists(code -> startsWith(code, 'oauth_'), findings) AS auth_read
    SELECT
        -- A pass settles its round, so it ranks after a second opinion from another region that failed.
        url, toUInt64(round) * 512 + 256 * (outcome IN ('up', 'gated')) + attempt AS turn, checked_at, outcome, reason,
        if(outcome IN ('up', 'gated'), outcome = 'gated', NULL) AS gated,
        findings,
        if(outcome = 'down', '', toString(outcome)) AS last_answer,
        findings AS answer_findings,
        arrayFilter(code -> NOT has(review_findings, code), findings) AS deep_findings,
        deep AND (tool_hash IS NOT NULL OR if(outcome = 'gated', ifNull(auth_read, 0), outcome = 'up' AND NOT has(findings, 'throttled'))) AS thorough,
        review_findings,
        reviewed OR thorough AS has_review,
        nullIf(era, 'unknown') AS known_era,
        -- A routine check sees fewer signs than a deep one, so its `unknown` takes nothing back. Nor does that of an outage.
        if(deep AND outcome != 'down' OR sdk != 'unknown', sdk, NULL) AS known_sdk,
        $judges_login AS judges_login, round, login_failing_clients,
        auth_kind, oauth_pkce, oauth_client_id_metadata, oauth_registration, identity_provider, working_clients, $carried_fields
    FROM raw_checks FINAL
    WHERE $counted_checks
)
GROUP BY url
SETTINGS do_not_merge_across_partitions_select_final = 1, max_block_size = 8192, group_by_two_level_threshold_bytes = 1000000000
