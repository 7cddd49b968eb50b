-- Marks the events of every restored round as dealt with, since the fleet may have sent them after the backup.
-- An outage that goes on, and that nobody is known to have been told of, is still news in the next round.
INSERT INTO webhook_progress (destination)
SELECT DISTINCT destination FROM webhook_watches WHERE destination NOT IN (SELECT destination FROM webhook_progress);

INSERT INTO webhook_progress
SELECT * REPLACE (
    sequence + 1 AS sequence, (SELECT max(round) FROM plans WHERE round <= now()) AS round, map() AS held
)
FROM webhook_progress FINAL
