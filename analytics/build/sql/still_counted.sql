-- Whether the checks that count are the same as in the build `kept`, in the rounds before `since`.
SELECT (SELECT sum(key) FROM work_uncounted WHERE build = {build:UInt64} AND toUInt32(round) < {since:UInt32}) = (
    SELECT sum(cityHash64(cityHash64(url), lost.1, lost.2)) FROM day_verdicts ARRAY JOIN uncounted AS lost WHERE build = {kept:UInt64}
) AS same
