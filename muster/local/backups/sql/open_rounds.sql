-- The rounds that were under way when the backup was made, and whose time is not over yet.
SELECT toUnixTimestamp(round) FROM plans WHERE closes_at > now64(3)
