SELECT * EXCEPT build REPLACE (
    arraySort(arrayMap(provider -> public_site(provider), set_aside)) AS set_aside,
    public_reason(operator_reason) AS operator_reason
)
FROM day_rounds
WHERE build = {build:UInt64}
