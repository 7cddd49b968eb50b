-- The endpoints whose events are sent. Rounds up to `horizon` were history when the watch began, or are too old.
SELECT url, arraySort(groupUniqArray(name)) AS listings,
    greatest(min(began_at), {oldest:DateTime('UTC')}) AS since,
    greatest(min(after_round), {oldest:DateTime('UTC')}) AS horizon
FROM ($chosen) AS chosen
JOIN webhook_watches USING choice
GROUP BY url
