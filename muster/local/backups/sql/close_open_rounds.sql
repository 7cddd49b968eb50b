-- Closes the rounds that were under way when the backup was made, since nothing more will report to them.
INSERT INTO raw_plans (round, round_seconds, planned, sequence, tries, every, closes_at)
SELECT round, round_seconds, planned, sequence, tries, every, now64(3)
FROM raw_plans AS plans FINAL
WHERE plans.closes_at > now64(3)
