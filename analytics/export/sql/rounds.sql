SELECT
    day, round, region, planned, measured, failed, discounted, cause, mass_failure, providers, dropouts, expected, chance,
    silent, blackout, reasons, arraySort(arrayMap(provider -> public_site(provider), t.set_aside)) AS set_aside,
    flagged, operator_reason, threshold, unwitnessed, every
FROM day_rounds AS t WHERE build = {build:UInt64}
