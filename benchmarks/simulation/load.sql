-- Spells the rows of `simulated` out, with all that a probe would have seen of a server that answers.
CREATE OR REPLACE VIEW named AS
SELECT
    *,
    concat('h', leftPad(toString(endpoint), 7, '0'), '.p', toString(provider), '.test') AS host,
    concat('https://', host, '/mcp') AS url,
    concat('p', toString(provider), '.test') AS provider_name
FROM simulated;

INSERT INTO listing_spans (source, listing, url, host, provider, added_at)
SELECT 'simulation', url, url, any(host), any(provider_name), min(round)
FROM named
WHERE attempt = 0 AND endpoint NOT IN (SELECT toUInt32(substring(host, 2, 7)) FROM listing_spans)
GROUP BY url;

INSERT INTO raw_planned_checks (url, round, region, host, provider)
SELECT url, round, toString(region), host, provider_name FROM named WHERE attempt = 0;

INSERT INTO raw_checks (
    url, round, region, attempt, checked_at, outcome, reason, first_byte_ms, total_ms, certificate_expires_at,
    era, protocol_version, session_issued, framing, described, capabilities, tool_count, tool_hash, auth_kind,
    platform, witnessed, last_region
)
WITH
    seen = 0 AND NOT gated AS up,
    seen = 0 AS answers,
    seen <= 1 AS replies,
    toRelativeDayNum(round) AS day,
    -- Over a year, every server moves to the modern era. One in a hundred changes its tools each day.
    cityHash64(endpoint) % 365 < toDayOfYear(round) + 60 AS modern,
    (day + endpoint) DIV 100 AS edition,
    toUInt32(40 + cityHash64(endpoint, simulated.region) % 400 + cityHash64(endpoint, round) % 60) AS ms
SELECT
    url, round, toString(simulated.region), attempt,
    toDateTime64(round + moment * 0.8 * {round_seconds:UInt32} + attempt, 3, 'UTC'),
    multiIf(up, 'up', answers, 'gated', {reasons:Array(String)}[seen + 1] = 'throttled', 'unmeasured', 'down'),
    if(answers AND gated, 'login_required', {reasons:Array(String)}[seen + 1]),
    if(replies, ms - 10, NULL), ms,
    if(answers, toDateTime(((day + endpoint) DIV 80 * 80 + 90 - endpoint) * 86400, 'UTC'), NULL),
    if(up, if(modern, 'modern', 'handshake'), 'unknown'),
    if(up, if(modern, '2026-07-28', ['2025-03-26', '2025-06-18', '2025-11-25'][1 + endpoint % 3]), NULL),
    if(up, NOT modern AND endpoint % 2, NULL),
    if(up, ['json', 'sse'][1 + endpoint % 2], NULL),
    up, if(up, ['tools', 'resources'], []),
    if(up, endpoint % 40, NULL),
    if(up, lower(hex(sipHash128(endpoint, edition))), NULL),
    if(answers, if(up, 'none', 'oauth'), NULL),
    if(replies AND simulated.platform > 0, concat('platform-', toString(simulated.platform)), NULL),
    {witnessed:Array(Bool)}[seen + 1], last_region
FROM named AS simulated
WHERE attempt > 0
SETTINGS min_insert_block_size_rows = 4000000, min_insert_block_size_bytes = 2000000000;

INSERT INTO raw_plans (round, round_seconds, planned, closes_at, tries)
SELECT round, {round_seconds:UInt32}, count(), round + {round_seconds:UInt32}, 3 FROM simulated WHERE attempt = 0 GROUP BY round;
