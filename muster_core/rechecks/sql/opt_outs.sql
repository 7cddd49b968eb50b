-- Lists the opt-outs of these domains, and of any URL that contains this host. The operator's opt-outs come
-- first.
SELECT target, toString(origin) AS by
FROM opt_outs
WHERE target IN {domains:Array(String)} OR (position(target, '://') AND position(target, {host:String}))
ORDER BY origin
