ALTER TABLE raw_checks
    ADD COLUMN IF NOT EXISTS control_reply Nullable(UInt32)
        COMMENT 'A hash of the control URL''s reply beside this check; null if it was not asked or did not reply' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS control_genuine Bool
        COMMENT 'Whether that reply was of a kind that no portal or filter sends' CODEC(ZSTD(3));
CREATE OR REPLACE VIEW checks AS SELECT * FROM raw_checks FINAL;

ALTER TABLE work_checks ADD COLUMN IF NOT EXISTS control_reply UInt32, ADD COLUMN IF NOT EXISTS control_genuine Bool;

ALTER TABLE webhook_deliveries
    ADD COLUMN IF NOT EXISTS subject UInt64 COMMENT 'cityHash64 of the event''s URL, which is empty for the fleet',
    ADD COLUMN IF NOT EXISTS topic LowCardinality(String) COMMENT 'What the event was about; empty if that is not known',
    ADD COLUMN IF NOT EXISTS round DateTime('UTC') COMMENT 'The latest round that the event told of',
    ADD COLUMN IF NOT EXISTS state String COMMENT 'What the receiver now knows of the topic; empty once a trouble has ended';

CREATE TABLE IF NOT EXISTS webhook_progress
(
    sequence UInt64 COMMENT 'The row with the highest one holds',
    round DateTime('UTC') COMMENT 'The events of rounds up to this one have been dealt with',
    held Map(UInt64, DateTime('UTC')) COMMENT 'An earlier round for each subject whose events still wait'
)
ENGINE = ReplacingMergeTree(sequence)
ORDER BY tuple();

-- Earlier releases kept only the ids of what they sent. The figures from which they made those ids are still in place,
-- so this is the moment to work out what the receiver knows, and which events still wait.
CREATE OR REPLACE VIEW webhook_earlier_events AS
WITH
    (spelt -> left(lower(hex(SHA256(concatWithSeparator(' ', event, spelt, key)))), 32)) AS id_under,
    bare AS (SELECT url, any(s.bare_url) AS bare_url FROM {secrets}.secret_urls AS s FINAL WHERE s.bare_url != '' GROUP BY url)
SELECT
    -- An event that was delivered before a key in its URL was masked has its id under the bare URL.
    if(bare_url != '' AND id_under(bare_url) IN (SELECT d.id FROM webhook_deliveries AS d), id_under(bare_url), id_under(url)) AS id,
    cityHash64(url) AS subject, if(event = 'recovery', 'outage', event) AS topic, round, state
FROM (
    SELECT 'outage' AS event, url, toString(toUInt32(started_at)) AS key, started_at AS round,
        toJSONString(map('started_at', formatDateTime(started_at, '%FT%TZ'), 'reason', toString(reason))) AS state
    FROM outages
    UNION ALL
    SELECT 'recovery', url, toString(toUInt32(started_at)), assumeNotNull(ended_at), ''
    FROM outages WHERE ended_at IS NOT NULL AND NOT retired
    UNION ALL
    SELECT 'tool_change', url, if(digits_only, toString(day), toString(toUInt32(round)) || to_hash), round, to_hash FROM tool_changes
    UNION ALL
    SELECT 'access_change', url, concatWithSeparator(' ', toString(toUInt32(round)), toString(to_kind)), round, toString(to_kind)
    FROM day_access_changes WHERE build IN current_builds
    UNION ALL
    SELECT 'certificate_expiring', url, toString(toUInt32(assumeNotNull(certificate_expires_at))) AS expiry,
        toDateTime(assumeNotNull(min(checked_at)), 'UTC'), expiry
    FROM census_endpoints WHERE certificate_expiring AND certificate_expires_at > checked_at GROUP BY url, expiry
    UNION ALL
    SELECT trouble, '', concatWithSeparator(' ', toString(toUInt32(round)), toString(region)), round, ''
    FROM (
        SELECT round, region, lag(trouble) OVER (PARTITION BY region ORDER BY round) AS before, multiIf(
            cause = 'no_witness' OR (unwitnessed > 0 AND NOT discounted AND operator_reason IS NULL), 'no_witness',
            discounted, 'discount', ''
        ) AS trouble
        FROM rounds WHERE measured > 0 OR trouble != ''
    )
    WHERE trouble NOT IN ('', before)
) AS events
LEFT JOIN bare USING url
WHERE (SELECT count() FROM webhook_watches) > 0;

INSERT INTO webhook_deliveries (id, delivered_at, subject, topic, round, state)
SELECT id, delivered_at, subject, topic, round, state
FROM webhook_earlier_events AS events
JOIN (SELECT id, delivered_at FROM webhook_deliveries FINAL WHERE topic = '') AS sent USING id
ORDER BY round;

INSERT INTO webhook_progress (sequence, round, held)
WITH (SELECT max(round) FROM rounds) AS latest
SELECT 0, assumeNotNull(latest), mapFromArrays(groupArray(subject), groupArray(first - 1))
FROM (
    SELECT subject, min(round) AS first FROM webhook_earlier_events
    WHERE id NOT IN (SELECT id FROM webhook_deliveries) AND topic != 'certificate_expiring'
        AND round > greatest(latest - INTERVAL 3 DAY, (SELECT min(after_round) FROM webhook_watches))
    GROUP BY subject
)
HAVING (SELECT count() FROM webhook_watches) > 0;

DROP VIEW IF EXISTS webhook_earlier_events;
