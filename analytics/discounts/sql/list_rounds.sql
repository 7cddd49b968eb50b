-- Lists each region's rounds with their evidence and with how the other regions did, the latest first.
SELECT * EXCEPT everyone, arrayFilter(other -> other.region != region, everyone) AS other_regions
FROM (
    SELECT
        *,
        arraySort(
            groupArray(CAST((region, dropouts, providers, discounted), 'Tuple(region String, dropouts UInt32, providers UInt32, discounted Bool)'))
            OVER (PARTITION BY round)
        ) AS everyone
    FROM rounds
    WHERE day BETWEEN {first:Date} AND {last:Date}
)
WHERE {all:Bool} OR discounted OR unwitnessed > 0 OR operator_reason IS NOT NULL
ORDER BY round DESC, region
LIMIT {limit:UInt32}
