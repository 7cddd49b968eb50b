SELECT day, band, endpoints, provisional, gated, listings, share, listing_share, endpoint_total, listing_total
FROM day_bands WHERE build IN {builds:Array(UInt64)}
