-- The last thing that the receiver was told on each topic of each endpoint, also under a URL that it had earlier.
-- What was sent while the clock ran ahead is left out, because no round would seem to be later.
WITH renamed AS (
    SELECT cityHash64(bare_url) AS subject, cityHash64(url) AS present FROM {secrets}.secret_urls FINAL WHERE bare_url != ''
    UNION ALL
    SELECT cityHash64(imported_url), cityHash64(url) FROM joined_urls FINAL
)
SELECT if(present = 0, sent.subject, present) AS endpoint, toString(topic) AS topic, max(sent.round) AS told_round,
    argMax(sent.state, (sent.round, delivered_at)) AS told_state
FROM webhook_deliveries AS sent
LEFT JOIN renamed ON sent.subject = renamed.subject
WHERE sent.topic != '' AND sent.round <= {now:DateTime('UTC')} + 300
GROUP BY endpoint, topic
