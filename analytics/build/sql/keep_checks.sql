-- The checks that the build `kept` staged, which are cheaper to copy than to stage again.
INSERT INTO work_checks SELECT * REPLACE ({build:UInt64} AS build) FROM (SELECT * FROM work_checks WHERE build = {kept:UInt64})
