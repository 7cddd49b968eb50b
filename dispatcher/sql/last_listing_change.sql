SELECT max(ifNull(retired_at, added_at)) FROM listing_spans WHERE source = {source:String}
