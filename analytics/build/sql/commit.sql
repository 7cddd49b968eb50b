-- Makes a build visible, with a single write. Nothing is written if this build read from an earlier build
-- that has since been replaced, because that build's rows may have been deleted while they were read.
INSERT INTO day_builds (* EXCEPT built_at)
SELECT
    {day:Date}, {build:UInt64}, {replaces:UInt64}, {follows:UInt64}, {method:UInt16}, {rounds:UInt32},
    {closed_by:DateTime64(3, 'UTC')}, {inputs:UInt64}, {inserts:UInt64}, {checks:UInt64}, {fingerprint:UInt64}
WHERE (
    SELECT hasAll(arrayConcat(groupArray(build), [0, {build:UInt64}]), arrayConcat({month:Array(UInt64)}, [{follows:UInt64}, {carried:UInt64}]))
    FROM (SELECT max(build) AS build FROM day_builds GROUP BY day)
)
