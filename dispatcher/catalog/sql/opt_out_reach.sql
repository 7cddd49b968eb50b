-- Of the live endpoints at or under a host: how many a target covers, and how many it does not.
SELECT
    uniqExactIf(url, url = {target:String} OR {target:String} = {host:String}) AS covered,
    uniqExact(url) - covered AS others
FROM listing_spans FINAL
WHERE retired_at IS NULL AND (host = {host:String} OR endsWith(host, concat('.', {host:String})))
