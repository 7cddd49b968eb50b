ALTER TABLE day_incidents ADD COLUMN IF NOT EXISTS members Array(UInt64)
    COMMENT 'cityHash64(url) of each endpoint that has failed in it so far; empty if that was not recorded';

ALTER TABLE day_rounds ADD COLUMN IF NOT EXISTS members Array(UInt64)
    COMMENT 'cityHash64(url) of each endpoint checked, if the round is discounted or overruled; else of those that lacked a witness';
CREATE OR REPLACE VIEW rounds AS SELECT * EXCEPT (build, members) FROM day_rounds WHERE build IN current_builds;
