-- Who made us keep each list, so that an endpoint's credit holds across restarts. Older rows have the defaults.
ALTER TABLE raw_tool_lists
    ADD COLUMN IF NOT EXISTS url String COMMENT 'The endpoint that was charged for the list' CODEC(ZSTD(3)),
    ADD COLUMN IF NOT EXISTS round DateTime('UTC') COMMENT 'The round in which it was charged',
    ADD COLUMN IF NOT EXISTS paid_off_at DateTime('UTC') COMMENT 'When its credit for tool lists is full again';

CREATE OR REPLACE VIEW tool_lists AS SELECT tool_hash, tools FROM raw_tool_lists FINAL;
