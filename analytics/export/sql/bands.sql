SELECT day, band, endpoints, provisional, gated, listings, share, listing_share, endpoint_total, listing_total, never_passed
FROM day_bands WHERE build IN {builds:Array(UInt64)}
