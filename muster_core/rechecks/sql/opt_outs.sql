-- The opt-outs of these domains, and of the URLs that may be on this host. The operator's come first.
SELECT target, toString(origin) AS by
FROM opt_outs
WHERE target IN {domains:Array(String)} OR (position(target, '://') AND position(target, {host:String}))
ORDER BY origin
