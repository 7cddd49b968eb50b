CREATE TABLE IF NOT EXISTS region_events
(
    region String COMMENT 'The place that workers probe from',
    event Enum8('joined' = 1, 'retired' = 2) COMMENT 'A region is expected from when it joins until it is retired',
    at DateTime64(3, 'UTC') COMMENT 'When it happened'
)
ENGINE = ReplacingMergeTree
ORDER BY (region, at);

CREATE TABLE IF NOT EXISTS robots_reads
(
    origin String COMMENT 'The scheme, host and port that the robots.txt speaks for',
    read_at DateTime('UTC') COMMENT 'When it was last asked for',
    rules String COMMENT 'The lines of the groups that name MusterProbe, as last read'
)
ENGINE = ReplacingMergeTree(read_at)
ORDER BY origin;
