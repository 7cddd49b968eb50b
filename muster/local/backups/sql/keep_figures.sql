-- Gives each of `builds` the digest at the same position of `inserts`, so that its day does not look outdated.
ALTER TABLE day_builds UPDATE inserts = {inserts:Array(UInt64)}[indexOf({builds:Array(UInt64)}, build)]
WHERE has({builds:Array(UInt64)}, build)
SETTINGS mutations_sync = 2
