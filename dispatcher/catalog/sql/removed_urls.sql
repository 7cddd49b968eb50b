-- The URLs that the operator has removed from a source since last adding it.
SELECT detail
FROM source_events
WHERE source = {source:String} AND event = 'url_removed' AND inserted_at > (
    SELECT max(inserted_at) FROM source_events WHERE source = {source:String} AND event = 'added'
)
