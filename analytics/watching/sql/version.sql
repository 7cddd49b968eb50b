-- The answer changes whenever the figures, the catalog, its labels or the opt-outs do.
SELECT cityHash64(($of_the_site), count(), max(changed_at)) FROM listing_labels
