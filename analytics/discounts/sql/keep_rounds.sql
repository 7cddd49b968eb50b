-- What the build `kept` settled holds for this one too.
INSERT INTO day_rounds SELECT * REPLACE ({build:UInt64} AS build) FROM (SELECT * FROM day_rounds WHERE build = {kept:UInt64});

INSERT INTO work_uncounted (build, endpoint, round, attempt)
SELECT {build:UInt64}, cityHash64(url), lost.1, lost.2 FROM day_verdicts ARRAY JOIN uncounted AS lost WHERE build = {kept:UInt64}
