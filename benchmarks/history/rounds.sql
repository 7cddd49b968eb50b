INSERT INTO raw_planned_checks
SELECT url, round, ['ap-southeast', 'eu-central', 'us-east'][1 + (id % 3 + number) % 3], host, provider, round
FROM made_up_rounds(start = {start:DateTime('UTC')}, rounds = {rounds:UInt32}, round_seconds = {round_seconds:UInt32})
SETTINGS max_threads = 1, min_insert_block_size_rows = 2000000, min_insert_block_size_bytes = 4000000000;

-- These columns are filled as the probe fills them. Each timing has noise of its own, a check's moment in its round
-- is random, and a server has four addresses. A check fails through a dead or flaky server, an outage of two
-- hours of a server or a provider, a background of 1%, or a blackout of one region-round in fifty.
INSERT INTO raw_checks (
    url, round, region, attempt, checked_at, outcome, reason, findings, detail, redirect_target, deep, probe_version,
    dns_ms, connect_ms, tls_ms, first_byte_ms, total_ms, address, certificate_expires_at, steps, statuses, era, dual_era,
    protocol_version, session_issued, framing, server_name, server_version, described, capabilities, extensions,
    cache_ttl_ms, cache_scope, tool_count, tool_hash, prompt_count, resource_count, auth_kind, oauth_pkce,
    oauth_client_id_metadata, oauth_registration, inserted_at
)
WITH
    (id % 3 + number + attempt - 1) % 3 AS place,
    intHash64(id + number * 2 + attempt) AS luck,
    intHash64(luck) AS more_luck,
    intHash64(number * 3 + place) % 50 = 0 AS blackout,
    attempt = 1 AND first_fails OR attempt > 1 AND (out OR blackout OR luck % 100 < failure_percent) AS fails,
    multiIf(blackout, 1, kind = 'dead', 1 + id % 5, fails, 3 + luck DIV 100 % 4, kind = 'gated', 7, kind = 'degraded', 8, 9) AS seen,
    seen >= 8 AS speaks,
    seen >= 4 AND seen != 6 AS replies,
    seen >= 3 AS connects,
    seen = 9 AS lists,
    -- Two handshake servers in a thousand change their era on a day.
    kind = 'modern' OR (kind = 'handshake' AND (id DIV 7 + toRelativeDayNum(round)) % 1000 < 200) AS modern,
    (id + number) % 48 = 0 AS is_deep,
    5 + intHash64(site + place) % 150 AS trip_ms,
    (bits -> exp((bitAnd(bits, 63) + bitAnd(bits DIV 64, 63) - 63) / 52)) AS noise,
    toUInt32(20 * noise(more_luck) * noise(more_luck DIV 4096)) AS dns,
    toUInt32(trip_ms * sqrt(noise(luck DIV 1000))) AS connect,
    toUInt32(5 + trip_ms * sqrt(noise(more_luck DIV 0x1000000))) AS tls,
    toUInt32(trip_ms + (20 + id % 400) * noise(more_luck DIV 0x1000000000)) AS first_byte,
    if(seen IN (2, 3), 20000 + luck % 7, dns + connects * (connect + tls) + replies * toUInt32(
        first_byte + (speaks AND NOT modern) * 3 * (trip_ms + 30) * noise(more_luck DIV 0x1000000000000))) AS total,
    round + toIntervalMillisecond(intHash64(id + number) % ({round_seconds:UInt32} * 800) + (attempt - 1) * (20000 + luck % 9000)) AS began,
    IPv4NumToString(toUInt32(intHash64(site + luck DIV 7 % 4))) AS ip,
    multiIf(NOT speaks, 1, modern, 2, kind = 'sse', 3, 4) AS dialogue,
    seen = 7 AND is_deep AS reads_oauth
SELECT
    url, round, ['ap-southeast', 'eu-central', 'us-east'][1 + place], attempt, began,
    CAST(multiIf(seen = 9, 1, seen = 7, 2, seen = 8, 3, 4), 'Enum8(\'up\' = 1, \'gated\' = 2, \'degraded\' = 3, \'down\' = 4)'),
    ['name_not_found', 'connect_timeout', 'read_timeout', 'wrong_path', 'server_error', 'connection_reset', 'login_required', 'session_lost', ''][seen],
    if(speaks AND id % 9 = 0, ['notification_not_202'], []),
    nullIf(['Name or service not known', 'No connection in time', 'No reply in time', 'HTTP 404: Not Found', 'HTTP 502: Bad Gateway',
        'Connection reset by peer', 'HTTP 401: Missing or invalid access token', 'HTTP 400: No valid session ID provided', ''][seen], ''),
    if(replies AND id % 40 = 0, concat(url, '/'), NULL),
    is_deep, '0.1.0',
    if(seen > 1, dns, NULL), if(connects, connect, NULL), if(connects, tls, NULL), if(replies, first_byte, NULL), total,
    if(seen > 1, ip, NULL),
    if(connects, toDateTime((toUInt32(round) + site % 5184000) DIV 5184000 * 5184000 - site % 5184000 + 7776000, 'UTC'), NULL),
    [['server/discover'], ['tools/list'], ['stream', 'initialize', 'notifications/initialized', 'tools/list'],
        ['initialize', 'notifications/initialized', 'tools/list', 'delete']][dialogue],
    [[NULL], [NULL], [NULL], [404], [502], [NULL], [401], [200], [200, 202, 202, 202], [200, 202, 200, 200]][if(speaks, 6 + dialogue, seen)],
    CAST([0, 1, 3, 2][dialogue], 'Enum8(\'unknown\' = 0, \'modern\' = 1, \'handshake\' = 2, \'sse\' = 3)'),
    if(speaks AND is_deep, modern AND id % 2 = 0, NULL),
    if(speaks, ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25', '2026-07-28'][if(modern, 5, 1 + id DIV 11 % 4)], NULL),
    if(speaks, NOT modern AND id DIV 13 % 2 = 0, NULL),
    if(speaks, ['json', 'sse'][1 + id DIV 17 % 2], NULL),
    if(speaks, name, NULL),
    if(speaks, concat('1.', toString(id % 23), '.', toString(id DIV 47 % 10)), NULL),
    speaks AND (is_deep OR NOT modern) AS describes,
    [[], ['tools'], ['prompts', 'resources', 'tools'], ['experimental', 'logging', 'prompts', 'resources', 'tools']][if(describes, 2 + id DIV 19 % 3, 1)],
    if(describes AND id % 30 = 0, ['io.modelcontextprotocol/ui'], []),
    if(lists AND modern, [0, 60000, 300000, 3600000][1 + id DIV 23 % 4], NULL),
    if(lists AND modern, ['public', 'private'][1 + id DIV 29 % 2], NULL),
    if(lists, 1 + id DIV 31 % 40, NULL),
    if(lists, lower(hex(sipHash128(id, (toUInt32(round) + id % tools_last) DIV tools_last))), NULL),
    if(lists AND is_deep, id DIV 41 % 5, NULL),
    if(lists AND is_deep, id DIV 43 % 12, NULL),
    multiIf(speaks, 'none', reads_oauth, ['oauth', 'oauth', 'token'][1 + id % 3], NULL),
    if(reads_oauth, id % 10 > 0, NULL), if(reads_oauth, id % 7 = 0, NULL), if(reads_oauth, id % 5 > 0, NULL),
    toDateTime(began) + 1 + luck % 20
FROM (
    SELECT
        *,
        kind = 'dead' OR intHash64(id + number DIV 4) % 1200 = 0 OR intHash64(owner + number DIV 4) % 2400 = 0 AS out,
        if(kind = 'flaky', 2 + id % 39, 1) AS failure_percent,
        out OR intHash64(number * 3 + (id % 3 + number) % 3) % 50 = 0 OR intHash64(id + number * 2 + 1) % 100 < failure_percent AS first_fails
    FROM made_up_rounds(start = {start:DateTime('UTC')}, rounds = {rounds:UInt32}, round_seconds = {round_seconds:UInt32})
)
ARRAY JOIN range(1, multiIf(out AND kind != 'dead', 4, first_fails OR kind = 'degraded', 3, 2)) AS attempt
SETTINGS max_threads = 1, min_insert_block_size_rows = 2000000, min_insert_block_size_bytes = 4000000000;

INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries)
SELECT {start:DateTime('UTC')} + number * {round_seconds:UInt32} AS round, {round_seconds:UInt32}, (SELECT count() FROM made_up_servers), round + {round_seconds:UInt32} - 300, 3
FROM numbers({rounds:UInt32})
