-- Counts the listed endpoints on a host or its subdomains that an opt-out covers, and those that it does not.
SELECT
    uniqExactIf(url, url = {target:String} OR {target:String} = {host:String}) AS covered,
    uniqExact(url) - covered AS others
FROM listing_spans FINAL
WHERE retired_at IS NULL AND (host = {host:String} OR endsWith(host, concat('.', {host:String})))
