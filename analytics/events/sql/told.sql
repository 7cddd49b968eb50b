-- The last thing that each destination was told on each topic of each endpoint.
-- What was sent while the clock ran ahead is left out, because no round would seem to be later.
SELECT destination, subject AS endpoint, toString(topic) AS topic, max(sent.round) AS told_round,
    argMax(sent.state, (sent.round, delivered_at)) AS told_state, argMax(id, (sent.round, delivered_at)) AS told_id
FROM webhook_deliveries AS sent
WHERE sent.topic != '' AND sent.round <= {now:DateTime('UTC')} + 300
GROUP BY destination, endpoint, topic
