SELECT day, band, endpoints, provisional, gated, listings, share, listing_share, endpoint_total, listing_total, never_passed,
    hosts, host_total, host_share, providers, provider_total, provider_share
FROM day_bands WHERE build IN {builds:Array(UInt64)}
