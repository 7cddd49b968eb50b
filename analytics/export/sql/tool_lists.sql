SELECT tool_hash, tools FROM tool_lists
WHERE tool_hash IN (
    SELECT arrayJoin([from_hash, to_hash]) FROM day_tool_changes WHERE build = {build:UInt64} AND url NOT IN hidden_urls
)
