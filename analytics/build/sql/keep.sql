-- What the build `kept` staged in a table, which is cheaper to copy than to stage again.
INSERT INTO {table:Identifier}
SELECT * REPLACE ({build:UInt64} AS build) FROM (SELECT * FROM {table:Identifier} WHERE build = {kept:UInt64})
SETTINGS min_insert_block_size_rows = 500000, max_threads = {threads:UInt64}
