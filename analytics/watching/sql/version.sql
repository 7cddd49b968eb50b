-- The answer changes whenever the figures, the catalog, its labels, the opt-outs or the maintenance windows do.
SELECT cityHash64(($of_the_site), count(), max(changed_at)) FROM listing_labels
