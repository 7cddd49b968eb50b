CREATE OR REPLACE TEMPORARY TABLE published_checks ENGINE = MergeTree PARTITION BY toDate(round) ORDER BY tuple() AS raw_checks;

CREATE OR REPLACE TEMPORARY TABLE published_planned_checks ENGINE = MergeTree PARTITION BY toDate(round) ORDER BY tuple() AS raw_planned_checks;
