SELECT DISTINCT url, outage.started_at AS started_at, outage.ended_at AS ended_at, outage.reason AS reason,
    has(retired_in, started_at) AS retired
FROM day_histories ARRAY JOIN outages AS outage
WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
