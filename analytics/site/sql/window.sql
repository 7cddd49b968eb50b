SELECT
    count() AS region_rounds, countIf(discounted) AS discounts, arraySort(groupUniqArray(region)) AS regions,
    groupArrayIf((toUInt32(round), toString(region)), discounted) AS discounted_rounds
FROM day_rounds
WHERE build IN {builds:Array(UInt64)}
