-- Defines `ends`, which gives the end of each round in an array. It knows the rounds of the days `first` to `last`
-- that meet a condition. Watched servers have thousands of rounds a day, and each known round slows the query.
(
    SELECT (groupArray(toUInt32(round)), groupArray(round_seconds)) FROM plans
    WHERE toDate(round) BETWEEN {first:Date} - 1 AND {last:Date} AND $condition
) AS known,
(times -> arrayMap(at -> at + transform(toUInt32(at), known.1, known.2, toUInt32(1800)), times)) AS ends
