-- Secrets move to a database of their own. An old table is made again where an interrupted run has dropped it,
-- and is dropped only if empty, in case a role of an older release has just written to it.
CREATE TABLE IF NOT EXISTS masking_keys (key String, created_at DateTime64(6, 'UTC') DEFAULT now64(6)) ENGINE = MergeTree ORDER BY created_at;
CREATE TABLE IF NOT EXISTS {secrets}.masking_keys AS masking_keys;
ALTER TABLE masking_keys MOVE PARTITION tuple() TO TABLE {secrets}.masking_keys;
DROP TABLE IF EMPTY masking_keys SYNC;

CREATE TABLE IF NOT EXISTS secret_urls (url String, secret_url String, bare_url String) ENGINE = ReplacingMergeTree ORDER BY url;
-- Rows move only between tables with the same columns, and the new one may have gained this.
ALTER TABLE secret_urls ADD COLUMN IF NOT EXISTS rekeyed Bool COMMENT 'Whether the masked URL was made from an earlier key';
CREATE TABLE IF NOT EXISTS {secrets}.secret_urls AS secret_urls;
ALTER TABLE secret_urls MOVE PARTITION tuple() TO TABLE {secrets}.secret_urls;
DROP TABLE IF EMPTY secret_urls SYNC;
