-- Counts the earlier submissions of this URL, of this host, and of the last 24 hours, for the limits on each.
SELECT
    countIf(url = {url:String}) AS same,
    countIf(host = {host:String} AND state != 'rejected') AS on_host,
    countIf(submitted_at > now() - INTERVAL 1 DAY) AS today
FROM submissions FINAL
