-- Ids are turned back into names, so that an opt-out that was lifted leaves one endpoint and not two.
CREATE OR REPLACE TEMPORARY TABLE reloaded_checks ENGINE = MergeTree ORDER BY tuple() AS
WITH assumeNotNull((SELECT (groupArray(id), groupArray(name)) FROM real_names)) AS known
SELECT * REPLACE (transform(url, known.1, known.2) AS url) FROM published_checks;

CREATE OR REPLACE TEMPORARY TABLE reloaded_planned_checks ENGINE = MergeTree ORDER BY tuple() AS
WITH assumeNotNull((SELECT (groupArray(id), groupArray(name)) FROM real_names)) AS known
SELECT * REPLACE (
    transform(url, known.1, known.2) AS url,
    transform(host, known.1, known.2) AS host,
    transform(provider, known.1, known.2) AS provider
)
FROM published_planned_checks;
