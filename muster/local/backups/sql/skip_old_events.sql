-- Marks the events of every restored round as dealt with, since the fleet may have sent them after the backup.
-- An outage that goes on, and that nobody is known to have been told of, is still news in the next round.
INSERT INTO webhook_progress (sequence, round)
SELECT (SELECT max(sequence) + 1 FROM webhook_progress), max(round) FROM plans
WHERE round <= now()
HAVING count() > 0
