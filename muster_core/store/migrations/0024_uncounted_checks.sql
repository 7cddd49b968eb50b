-- Days that were built before have the defaults.
ALTER TABLE day_verdicts
    ADD COLUMN IF NOT EXISTS uncounted Array(Tuple(round DateTime('UTC'), attempt UInt8))
        COMMENT 'The checks that passed or failed, and count for nothing' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unmeasured_reason LowCardinality(String)
        COMMENT 'If its last checked round has no verdict: the reason of the last check, or not_counted';
