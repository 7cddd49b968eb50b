-- Gives the state of any earlier submission of this URL, and counts those of this host and of the last 24 hours.
SELECT
    anyIf(toString(state), url = {url:String}) AS earlier_state,
    countIf(host = {host:String} AND state != 'rejected') AS on_host,
    countIf(submitted_at > now() - INTERVAL 1 DAY) AS today
FROM submissions FINAL
