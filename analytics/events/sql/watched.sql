-- The endpoints whose events are sent to each destination. Rounds up to `horizon` were history when the watch began,
-- or are too old. The events of rounds up to `dealt_with` have been dealt with.
SELECT destination, url, arraySort(groupUniqArray(name)) AS listings,
    greatest(min(began_at), {oldest:DateTime('UTC')}) AS since,
    greatest(min(after_round), {oldest:DateTime('UTC')}) AS horizon,
    toDateTime({seen:Array(UInt32)}[indexOf({destinations:Array(String)}, destination)], 'UTC') AS dealt_with
FROM ($chosen) AS chosen
JOIN (SELECT * FROM webhook_watches WHERE destination || ' ' || choice IN {wanted:Array(String)}) AS watches USING choice
GROUP BY destination, url
