SELECT DISTINCT source, url FROM listing_spans FINAL WHERE source IN {sources:Array(String)} AND retired_at IS NULL
