SELECT $public_fields FROM {checks:Identifier} AS t
WHERE toDate(t.round) = {day:Date} AND t.round IN (SELECT round FROM day_rounds WHERE build = {build:UInt64}) AND t.url NOT IN bare_urls
