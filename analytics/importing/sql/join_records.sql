INSERT INTO raw_registry_entries (* EXCEPT inserted_at)
WITH assumeNotNull((SELECT (groupArray(imported_url), groupArray(url)) FROM joined_urls FINAL)) AS joined
SELECT e.* EXCEPT inserted_at REPLACE (arrayMap(one -> transform(one, joined.1, joined.2), e.urls) AS urls)
FROM raw_registry_entries AS e FINAL
WHERE hasAny(e.urls, joined.1)
