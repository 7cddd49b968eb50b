ALTER TABLE day_incidents ADD COLUMN IF NOT EXISTS members Array(UInt64)
    COMMENT 'cityHash64(url) of each endpoint that has failed in it so far; empty if that was not recorded';
