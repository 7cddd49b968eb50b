SELECT
    uniqExact(day) AS days, uniqExact(round) AS rounds,
    count() AS region_rounds, countIf(discounted) AS discounts, arraySort(groupUniqArray(region)) AS regions,
    groupArrayIf((toUInt32(round), toString(region)), discounted) AS discounted_rounds,
    maxIf(round, unwitnessed > 0 OR flagged) AS last_doubted
FROM day_rounds
WHERE build IN {builds:Array(UInt64)}
