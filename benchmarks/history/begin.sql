CREATE OR REPLACE TABLE made_up_servers
(
    url String,
    host String,
    provider String,
    name String,
    kind Enum8('modern', 'handshake', 'sse', 'flaky', 'gated', 'degraded', 'dead'),
    id UInt64 DEFAULT cityHash64(url),
    site UInt64 DEFAULT cityHash64(host),
    owner UInt64 DEFAULT cityHash64(provider),
    -- In seconds. One server in two hundred has other definitions in every round, and the rest every 100 days.
    tools_last UInt32 DEFAULT if(id DIV 37 % 200 = 0, 1800, 8640000)
)
ENGINE = MergeTree
ORDER BY url;

-- Each server in each of some rounds, in the order of raw_checks. Three regions take turns.
CREATE OR REPLACE VIEW made_up_rounds AS
SELECT *, toUInt32({start:DateTime('UTC')}) DIV {round_seconds:UInt32} + step AS number,
    {start:DateTime('UTC')} + step * {round_seconds:UInt32} AS round
FROM (SELECT * FROM made_up_servers ORDER BY url)
ARRAY JOIN range({rounds:UInt32}) AS step
