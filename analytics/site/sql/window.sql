SELECT
    uniqExact(day) AS days, uniqExact(round) AS rounds,
    count() AS region_rounds, countIf(discounted) AS discounts, arraySort(groupUniqArray(region)) AS regions
FROM day_rounds
WHERE build IN {builds:Array(UInt64)}
