-- A change that a fast clock dated must not date all later ones too.
SELECT max(ifNull(retired_at, added_at) AS changed_at) FROM listing_spans
WHERE source = {source:String} AND changed_at <= now() + 300
