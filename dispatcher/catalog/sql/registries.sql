SELECT source, synced_at, due_at FROM sources WHERE kind = 'registry' ORDER BY source
