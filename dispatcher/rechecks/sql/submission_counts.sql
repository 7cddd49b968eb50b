-- What stands in the way of another submission of a URL.
SELECT
    countIf(url = {url:String}) AS same,
    countIf(host = {host:String} AND state != 'rejected') AS on_host,
    countIf(submitted_at > now() - INTERVAL 1 DAY) AS today
FROM submissions FINAL
