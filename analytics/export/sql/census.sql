SELECT * EXCEPT build REPLACE (
    if(dimension IN ('capabilities', 'extensions', 'protocol_version', 'cache_scope') AND value IN hidden_words, opaque(value), value) AS value
)
FROM day_census
WHERE build IN {builds:Array(UInt64)} AND (empty({dimensions:Array(String)}) OR has({dimensions:Array(String)}, dimension))
