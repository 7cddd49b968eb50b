-- Records when each of an outage's reasons was first and last seen. Time zero means that it is not known.
ALTER TABLE day_outages
    ADD COLUMN IF NOT EXISTS causes Array(Tuple(reason String, rounds UInt32, first_at DateTime('UTC'), last_at DateTime('UTC')))
        DEFAULT arrayMap(name -> (name, reasons[name], if(length(reasons) = 1, started_at, toDateTime(0, 'UTC')), toDateTime(0, 'UTC')), mapKeys(reasons))
        COMMENT 'Each reason, with the number of rounds that failed for it, and the first and last of them';

-- Materialized, so that migration 15, whose insert names no columns, can still run again.
ALTER TABLE day_histories
    ADD COLUMN IF NOT EXISTS causes Array(Tuple(DateTime('UTC'), Array(Tuple(String, UInt32, DateTime('UTC'), DateTime('UTC')))))
        MATERIALIZED [] COMMENT 'The start and the causes of each outage that had several reasons';
