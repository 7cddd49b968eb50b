-- The intervals of each destination's servers, with their names. The ordinary rounds have the interval 0, and too many servers to name.
SELECT destination, every, arraySort(groupUniqArrayArrayIf(listings, every > 0)) AS names
FROM ($watched) AS watched
LEFT JOIN endpoint_intervals USING url
GROUP BY destination, every
